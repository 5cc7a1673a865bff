"""The tables as they are today. `migrations.py` has the steps that lead here. Times are seconds since 1970."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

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

jobs = Table(
    "surehand_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),  # A hash of the user.
    Column("user_id", Text),
    Column("skill", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("arguments", Text, nullable=False),  # Masked, to show.
    Column("payload", Text),  # What the call runs with, until it has ended.
    Column("zone", Text, nullable=False),
    Column("key", Text, unique=True),  # A hash of user, skill and the submission's key.
    Column("said", Text),
    Column("meant", Text),
    Column("claim", Text),  # The id of its row in `keys`.
    Column("cron", Text),
    Column("schedule_id", Text),
    Column("state", Text, nullable=False),
    Column("turn", Integer, nullable=False),
    Column("runs", Integer, nullable=False),
    Column("worker", Text),
    Column("cancelling", Boolean, nullable=False),
    Column("approval_id", Text, index=True),
    Column("approval_ends", Double),
    Column("progress", Text),
    Column("outcome", Text),
    Column("call_id", Text),
    Column("created", Double, nullable=False),
    Column("due", Double),  # Null for a job that was to run at once, and so cannot be missed.
    Column("started", Double),
    Column("ended", Double),
    Column("expires", Double, index=True),
    *(Index(f"ix_surehand_jobs_{name}", name, "id") for name in ("owner", "state", "skill", "schedule_id")),
    Index("ix_surehand_jobs_owner_state", "owner", "state", "id"),
)

workers = Table(
    "surehand_workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("alive_until", Double, nullable=False),
)

sessions = Table(
    "surehand_sessions",
    metadata,
    Column("id", Text, primary_key=True),  # A hash of kind, user and session.
    Column("version", BigInteger, nullable=False),
    Column("data", Text, nullable=False),
    Column("expires", Double, nullable=False, index=True),
)

records = Table(
    "surehand_records",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("call_id", Text, nullable=False, index=True),
    Column("trace_id", Text, nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("user_id", Text),
    Column("skill", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("repairs", Integer, nullable=False),
    Column("duration_ms", Double, nullable=False),
    Column("record", Text, nullable=False),
    # All that filters and charts read, so that they need not visit the rows, which are wide.
    Index("ix_surehand_records_at", "at", "id", "user_id", "skill", "outcome", "duration_ms"),
)
