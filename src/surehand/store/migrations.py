"""The steps from an empty database to today's tables. A step that has been released never changes; add another."""

import uuid
from collections.abc import Callable

from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Integer, Text, text


def _to_1(op: Operations) -> None:
    def needed(kind: type[Text | Double[float] | Integer | Boolean], *names: str) -> list[Column[object]]:
        return [Column(name, kind, nullable=False) for name in names]

    op.create_table("surehand_about", Column("id", Text, primary_key=True), *needed(Integer, "version"))
    op.execute(text("insert into surehand_about (id, version) values (:id, 0)").bindparams(id=uuid.uuid4().hex))
    op.create_table(
        "surehand_keys",
        Column("id", Text, primary_key=True),
        Column("call_id", Text, nullable=False, index=True),
        Column("user_id", Text),
        *needed(Text, "skill", "label", "said", "meant", "arguments", "state"),
        Column("outcome", Text),
        *needed(Double, "started", "alive_until"),
        Column("doubted_until", Double, index=True),
        Column("expires", Double, index=True),
    )
    op.create_table(
        "surehand_approvals",
        Column("id", Text, primary_key=True),
        Column("user_id", Text),
        Column("said", Text, nullable=False, unique=True),
        Column("meant", Text, nullable=False, index=True),
        *needed(Text, "skill", "arguments", "payload", "state"),
        *needed(Double, "created"),
        Column("expires", Double, nullable=False, index=True),
    )
    op.create_table(
        "surehand_secrets", Column("name", Text, primary_key=True), *needed(Text, "token"), *needed(Double, "changed")
    )
    op.create_table(
        "surehand_tokens",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        *needed(Text, "user_id", "roles"),
        Column("timezone", Text),
        *needed(Double, "created"),
    )
    op.create_table(
        "surehand_jobs",
        Column("id", Text, primary_key=True),
        *needed(Text, "owner", "skill", "kind", "arguments", "zone", "state"),
        *needed(Integer, "turn", "runs"),
        *needed(Boolean, "cancelling"),
        *needed(Double, "created"),
        Column("key", Text, unique=True),
        *(Column(name, Text) for name in ("user_id", "said", "meant", "claim", "cron", "schedule_id", "worker")),
        *(Column(name, Double) for name in ("approval_ends", "due", "started", "ended")),
        Column("approval_id", Text, index=True),
        Column("expires", Double, index=True),
        *(Column(name, Text) for name in ("call_id", "progress", "outcome", "payload")),
    )
    for name in ("owner", "state", "skill", "schedule_id"):
        op.create_index(f"ix_surehand_jobs_{name}", "surehand_jobs", [name, "id"])
    op.create_index("ix_surehand_jobs_owner_state", "surehand_jobs", ["owner", "state", "id"])
    op.create_table("surehand_workers", Column("id", Text, primary_key=True), *needed(Double, "alive_until"))
    op.create_table(
        "surehand_sessions",
        Column("id", Text, primary_key=True),
        Column("version", BigInteger, nullable=False),
        *needed(Text, "data"),
        Column("expires", Double, nullable=False, index=True),
    )
    op.create_table(
        "surehand_records",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("call_id", Text, nullable=False, index=True),
        Column("trace_id", Text, nullable=False, index=True),
        Column("at", Double, nullable=False),
        Column("user_id", Text),
        *needed(Text, "skill", "outcome", "record"),
        *needed(Integer, "repairs"),
        *needed(Double, "duration_ms"),
    )
    charted = ["at", "id", "user_id", "skill", "outcome", "duration_ms"]
    op.create_index("ix_surehand_records_at", "surehand_records", charted)


STEPS: tuple[Callable[[Operations], None], ...] = (_to_1,)


def migrate(connection: Connection, version: int) -> None:
    """Take a store at `version` through the later steps, inside the caller's transaction."""
    operations = Operations(MigrationContext.configure(connection))
    for step in STEPS[version:]:
        step(operations)
    connection.execute(text("update surehand_about set version = :version"), {"version": len(STEPS)})
