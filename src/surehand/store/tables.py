"""The tables as they are today. `migrations.py` has the steps that lead here. Times are seconds since 1970."""

from sqlalchemy import BigInteger, Column, Double, Integer, MetaData, Table, Text

metadata = MetaData()

about = Table(
    "surehand_about",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version", Integer, nullable=False),
)

keys = Table(
    "surehand_keys",
    metadata,
    Column("id", Text, primary_key=True),  # A hash of user, skill and key.
    Column("call_id", Text, nullable=False, index=True),
    Column("user_id", Text),
    Column("skill", Text, nullable=False),
    Column("label", Text, nullable=False),  # The key, to show.
    Column("said", Text, nullable=False),  # Two hashes of the request: with times as they were said, and as read.
    Column("meant", Text, nullable=False),
    Column("arguments", Text, nullable=False),  # Masked, to show.
    Column("state", Text, nullable=False),
    Column("outcome", Text),
    Column("started", Double, nullable=False),
    Column("alive_until", Double, nullable=False),
    Column("doubted_until", Double, index=True),
    Column("expires", Double, index=True),
)

approvals = Table(
    "surehand_approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text),
    Column("skill", Text, nullable=False),
    Column("said", Text, nullable=False, unique=True),
    Column("meant", Text, nullable=False, index=True),
    Column("arguments", Text, nullable=False),  # Masked, to show.
    Column("payload", Text, nullable=False),  # What the approved call runs with.
    Column("state", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double, nullable=False, index=True),
)

secrets = Table(
    "surehand_secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("changed", Double, nullable=False),
)

tokens = Table(
    "surehand_tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("user_id", Text, nullable=False),
    Column("roles", Text, nullable=False),
    Column("timezone", Text),
    Column("created", Double, nullable=False),
)

records = Table(
    "surehand_records",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("call_id", Text, nullable=False, index=True),
    Column("trace_id", Text, nullable=False, index=True),
    Column("at", Double, nullable=False, index=True),
    Column("user_id", Text),
    Column("skill", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("repairs", Integer, nullable=False),
    Column("duration_ms", Double, nullable=False),
    Column("record", Text, nullable=False),
)
