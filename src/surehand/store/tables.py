"""The tables as they are today. `migrations.py` has the steps that lead here. Times are seconds since 1970."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

metadata = MetaData()


def _index(name: str, *columns: str, of: str) -> Index:
    """An index of only the entries that have the column `of`, so that a plain write pays for few."""
    having = text(f"{of} IS NOT NULL")
    return Index(f"ix_surehand_entries_{name}", *columns, sqlite_where=having, postgresql_where=having)


about = Table(
    "surehand_about",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version", Integer, nullable=False),
)

entries = Table(
    "surehand_entries",
    metadata,
    # `ledger.entry.Entry` describes these.
    Column("id", Text, primary_key=True),
    Column("call_id", Text, nullable=False, index=True),
    *(Column(name, Text, nullable=False) for name in ("skill", "kind", "said", "meant", "state", "arguments")),
    *(Column(name, Text) for name in ("user_id", "tenant", "key", "trace_id", "reading", "approval", "outcome")),
    *(Column(name, Double) for name in ("started", "ended", "hold")),
    Column("lease", Double, nullable=False),
    Column("exclusive", Boolean, nullable=False),
    Column("expires", Double, index=True),
    *(Column(name, Text) for name in ("run", "parent", "step", "sent")),
    Column("position", Integer, nullable=False),
    # Only a job has these.
    Column("turn", Integer),  # How often it has been put in the queue again.
    Column("runs", Integer),  # How often a worker has taken up that turn.
    Column("owner", Text),  # A hash of the tenant and the user.
    Column("payload", Text),  # What the call runs with, until it has ended.
    Column("zone", Text),
    Column("created", Double),
    Column("due", Double),  # Null if it was to run at once, and so cannot be missed.
    Column("cron", Text),
    Column("schedule_id", Text),
    Column("progress", Text),
    Column("cancelling", Boolean),
    Column("waits_for", Text),  # An approval, or the call of a step in doubt.
    Column("waits_until", Double),  # When that approval expires.
    *(_index(name, name, of=name) for name in ("hold", "run", "parent", "waits_for")),
    _index("jobs", "id", of="turn"),
    *(_index(name, name, "id", of="turn") for name in ("owner", "state", "skill", "schedule_id", "tenant")),
    _index("owner_state", "owner", "state", "id", of="turn"),
)

approvals = Table(
    "surehand_approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text),
    Column("tenant", Text),
    Column("skill", Text, nullable=False),
    Column("said", Text, nullable=False),
    Column("meant", Text, nullable=False),
    Column("slot", Text),  # `said`, until it is spent or expires, so that racing calls file one request.
    Column("arguments", Text, nullable=False),  # Masked, to show.
    Column("payload", Text),  # What the approved call runs with.
    Column("reason", Text),
    Column("roles", Text, nullable=False),
    Column("self_approval", Boolean, nullable=False),
    Column("shown_for", Text),  # The paused call for which a framework showed it.
    Column("state", Text, nullable=False),
    Column("decided_by", Text),
    Column("decided_at", Double),
    Column("replaced", Text),  # The decisions that were changed, as JSON.
    Column("call_id", Text),  # The call that spent it.
    Column("created", Double, nullable=False),
    Column("expires", Double, nullable=False),
    *(Index(f"ix_surehand_approvals_{name}", name) for name in ("said", "meant", "call_id", "expires", "shown_for")),
    Index("ix_surehand_approvals_slot", "slot", unique=True),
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
    Column("tenant", Text),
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

provenance = Table(
    "surehand_provenance",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation", Text, nullable=False),  # A hash of the owner and the session.
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),  # The skill whose result was untrusted.
    Column("marks", LargeBinary, nullable=False),  # Keyed hashes, sorted.
    Column("expires", Double, nullable=False, index=True),
    Index("ix_surehand_provenance_conversation", "conversation", "kind"),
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
    Column("tenant", Text),
    # All that filters and charts read, so that they need not visit the rows, which are wide.
    Index("ix_surehand_records_at", "at", "id", "user_id", "skill", "outcome", "duration_ms", "tenant"),
)
