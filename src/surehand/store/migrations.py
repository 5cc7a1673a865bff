"""The steps from an empty database to today's tables. A step that has been released never changes; add another."""

import json
import uuid
from collections.abc import Callable
from typing import Any

from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Integer, LargeBinary, Row, Text, text

_Type = type[Text | Double[float] | Integer | Boolean]


def _needed(kind: _Type, *names: str) -> list[Column[object]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: _Type, *names: str) -> list[Column[object]]:
    return [Column(name, kind) for name in names]


def _to_1(op: Operations) -> None:
    op.create_table("surehand_about", Column("id", Text, primary_key=True), *_needed(Integer, "version"))
    op.execute(text("insert into surehand_about (id, version) values (:id, 0)").bindparams(id=uuid.uuid4().hex))
    op.create_table(
        "surehand_keys",
        Column("id", Text, primary_key=True),
        Column("call_id", Text, nullable=False, index=True),
        Column("user_id", Text),
        *_needed(Text, "skill", "label", "said", "meant", "arguments", "state"),
        Column("outcome", Text),
        *_needed(Double, "started", "alive_until"),
        Column("doubted_until", Double, index=True),
        Column("expires", Double, index=True),
    )
    op.create_table(
        "surehand_approvals",
        Column("id", Text, primary_key=True),
        Column("user_id", Text),
        Column("said", Text, nullable=False, unique=True),
        Column("meant", Text, nullable=False, index=True),
        *_needed(Text, "skill", "arguments", "payload", "state"),
        *_needed(Double, "created"),
        Column("expires", Double, nullable=False, index=True),
    )
    op.create_table(
        "surehand_secrets", Column("name", Text, primary_key=True), *_needed(Text, "token"), *_needed(Double, "changed")
    )
    op.create_table(
        "surehand_tokens",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        *_needed(Text, "user_id", "roles"),
        Column("timezone", Text),
        *_needed(Double, "created"),
    )
    op.create_table(
        "surehand_jobs",
        Column("id", Text, primary_key=True),
        *_needed(Text, "owner", "skill", "kind", "arguments", "zone", "state"),
        *_needed(Integer, "turn", "runs"),
        *_needed(Boolean, "cancelling"),
        *_needed(Double, "created"),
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
    op.create_table("surehand_workers", Column("id", Text, primary_key=True), *_needed(Double, "alive_until"))
    op.create_table(
        "surehand_sessions",
        Column("id", Text, primary_key=True),
        Column("version", BigInteger, nullable=False),
        *_needed(Text, "data"),
        Column("expires", Double, nullable=False, index=True),
    )
    op.create_table(
        "surehand_records",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("call_id", Text, nullable=False, index=True),
        Column("trace_id", Text, nullable=False, index=True),
        Column("at", Double, nullable=False),
        Column("user_id", Text),
        *_needed(Text, "skill", "outcome", "record"),
        *_needed(Integer, "repairs"),
        *_needed(Double, "duration_ms"),
    )
    charted = ["at", "id", "user_id", "skill", "outcome", "duration_ms"]
    op.create_index("ix_surehand_records_at", "surehand_records", charted)


def _to_2(op: Operations) -> None:
    """Keys and jobs become entries of one ledger, approvals keep their decisions, and callers get tenants."""
    _create_entries(op)
    _move_keys(op)
    _move_jobs(op)
    op.execute("UPDATE surehand_entries SET hold = 0 WHERE hold IS NULL AND state IN ('running', 'unknown')")
    op.drop_table("surehand_keys")
    op.drop_table("surehand_jobs")
    _rebuild_approvals(op)
    _create_provenance(op)
    op.add_column("surehand_tokens", Column("tenant", Text))
    op.add_column("surehand_records", Column("tenant", Text))
    op.drop_index("ix_surehand_records_at", "surehand_records")
    charted = ["at", "id", "user_id", "skill", "outcome", "duration_ms", "tenant"]
    op.create_index("ix_surehand_records_at", "surehand_records", charted)


def _create_provenance(op: Operations) -> None:
    op.create_table(
        "surehand_provenance",
        Column("id", Text, primary_key=True),
        *_needed(Text, "conversation", "kind", "source"),
        Column("marks", LargeBinary, nullable=False),
        Column("expires", Double, nullable=False, index=True),
    )
    op.create_index("ix_surehand_provenance_conversation", "surehand_provenance", ["conversation", "kind"])


def _create_entries(op: Operations) -> None:
    op.create_table(
        "surehand_entries",
        Column("id", Text, primary_key=True),
        Column("call_id", Text, nullable=False, index=True),
        *_needed(Text, "skill", "kind", "said", "meant", "state", "arguments"),
        *_optional(Text, "user_id", "tenant", "key", "trace_id", "reading", "approval", "outcome"),
        *_optional(Double, "started", "ended", "hold"),
        *_needed(Double, "lease"),
        *_needed(Boolean, "exclusive"),
        Column("expires", Double, index=True),
        *_optional(Text, "run", "parent", "step", "sent"),
        *_needed(Integer, "position"),
        *_optional(Integer, "turn", "runs"),
        *_optional(Text, "owner", "payload", "zone", "cron", "schedule_id", "progress", "waits_for"),
        *_optional(Double, "created", "due", "waits_until"),
        *_optional(Boolean, "cancelling"),
    )

    def index(name: str, *columns: str, of: str) -> None:
        having = text(f"{of} IS NOT NULL")
        name = f"ix_surehand_entries_{name}"
        op.create_index(name, "surehand_entries", list(columns), sqlite_where=having, postgresql_where=having)

    for name in ("hold", "run", "parent", "waits_for"):
        index(name, name, of=name)
    index("jobs", "id", of="turn")
    for name in ("owner", "state", "skill", "schedule_id", "tenant"):
        index(name, name, "id", of="turn")
    index("owner_state", "owner", "state", "id", of="turn")


def _move_keys(op: Operations) -> None:
    """Format 1 knew a workflow's steps only by hashed keys, so each run finds its own when it is sent again.

    Until then their parent is `format 1`. `workflow/format1.py` has the rest.
    """
    op.execute("""
        INSERT INTO surehand_entries (
            id, call_id, skill, kind, said, meant, state, arguments, user_id, key, outcome, started, hold, lease,
            exclusive, expires, parent, position
        )
        SELECT
            id, call_id, skill, 'write', said, meant,
            CASE WHEN state = 'running' AND doubted_until IS NULL THEN 'held' ELSE state END,
            arguments, user_id, label, outcome, started, doubted_until,
            CASE WHEN state IN ('held', 'running') THEN alive_until ELSE 0 END,
            TRUE, expires, CASE WHEN label LIKE 'step-%' THEN 'format 1' END, 0
        FROM surehand_keys
    """)
    # A run may have left a note of itself, and no step. This entry says so, for as long as any such note lasts.
    op.execute("""
        INSERT INTO surehand_entries (
            id, call_id, skill, kind, said, meant, state, arguments, lease, exclusive, expires, parent, position
        )
        SELECT 'format 1', '', '', 'read', '', '', 'failed', '{}', 0, TRUE, expires, 'format 1', 0
        FROM surehand_sessions WHERE data LIKE '{"key": "%", "marks": [%' ORDER BY expires DESC LIMIT 1
    """)


def _move_jobs(op: Operations) -> None:
    """A job becomes one entry with the key that it ran under, and the key of its submission becomes another."""
    op.execute("""
        INSERT INTO surehand_entries (
            id, call_id, skill, kind, said, meant, state, arguments, user_id, key, trace_id, outcome, started, ended,
            lease, exclusive, expires, position, turn, runs, owner, payload, zone, created, due, cron, schedule_id,
            progress, cancelling, waits_for, waits_until
        )
        SELECT
            id, COALESCE(call_id, id), skill, kind, '', '',
            CASE state WHEN 'running' THEN 'scheduled' WHEN 'outcome_unknown' THEN 'unknown' ELSE state END,
            arguments, user_id, id, id, outcome, started, ended, 0, TRUE, expires, 0, turn, runs, owner, payload, zone,
            created, due, cron, schedule_id, progress, cancelling, approval_id,
            CASE WHEN approval_id IS NOT NULL THEN approval_ends END
        FROM surehand_jobs
    """)
    connection = op.get_bind()
    unended = "SELECT * FROM surehand_jobs WHERE state IN ('running', 'outcome_unknown') OR runs > 0 AND ended IS NULL"
    for job in connection.execute(text(unended)).all():
        its = text("SELECT * FROM surehand_keys WHERE id = :id")
        if changes := _what_the_key_says(job, connection.execute(its, {"id": job.claim}).first()):
            assignments = ", ".join(f"{name} = :{name}" for name in changes)
            connection.execute(
                text(f"UPDATE surehand_entries SET {assignments} WHERE id = :id"), changes | {"id": job.id}
            )
    op.execute("DELETE FROM surehand_entries WHERE id IN (SELECT claim FROM surehand_jobs)")
    submissions = text("""
        INSERT INTO surehand_entries (
            id, call_id, skill, kind, said, meant, state, arguments, user_id, outcome, started, lease, exclusive,
            expires, parent, position
        )
        SELECT
            'job-' || key, 'job-' || id, skill, 'submission', said, meant, 'done', '{}', user_id,
            :before || id || :after, created, 0, TRUE, expires, 'format 1', 0
        FROM surehand_jobs WHERE key IS NOT NULL
    """)
    before, after = json.dumps({"value": json.dumps({"id": "ID"})}).split("ID")
    connection.execute(submissions, {"before": before, "after": after})


def _what_the_key_says(job: Row[Any], key: Row[Any] | None) -> dict[str, Any]:
    """Format 1 brought a job in line with its key only when somebody next looked."""
    if key is not None and key.state == "done":
        ending = {"ended": job.ended or key.alive_until, "expires": key.expires, "payload": None}
        return {"state": "done", "call_id": key.call_id, "outcome": key.outcome, "hold": key.doubted_until} | ending
    if key is not None and (key.state == "unknown" or key.doubted_until is not None):
        write = {"call_id": key.call_id, "said": key.said, "meant": key.meant, "hold": key.doubted_until}
        return write | {"state": "unknown", "ended": job.ended or key.alive_until}
    if job.state != "outcome_unknown" or job.call_id is None:
        return {}
    if job.kind == "workflow":
        return {"call_id": job.id, "waits_for": job.call_id}
    return {"state": "failed", "outcome": None, "payload": None, "expires": job.ended + 30 * 86400}


def _rebuild_approvals(op: Operations) -> None:
    op.create_table(
        "surehand_approvals_2",
        Column("id", Text, primary_key=True),
        *_needed(Text, "skill", "said", "meant", "arguments", "roles", "state"),
        *_optional(Text, "user_id", "tenant", "slot", "payload", "reason", "shown_for", "decided_by", "call_id"),
        *_needed(Boolean, "self_approval"),
        *_needed(Double, "created", "expires"),
        *_optional(Double, "decided_at"),
        *_optional(Text, "replaced"),
    )
    kept = "id, user_id, skill, said, meant, arguments, payload, state, created, expires"
    op.execute(f"""
        INSERT INTO surehand_approvals_2 ({kept}, slot, roles, self_approval)
        SELECT {kept}, said, '[]', TRUE FROM surehand_approvals
    """)
    op.drop_table("surehand_approvals")
    op.rename_table("surehand_approvals_2", "surehand_approvals")
    for name in ("said", "meant", "call_id", "expires", "shown_for", "slot"):
        op.create_index(f"ix_surehand_approvals_{name}", "surehand_approvals", [name], unique=name == "slot")


STEPS: tuple[Callable[[Operations], None], ...] = (_to_1, _to_2)


def migrate(connection: Connection, version: int) -> None:
    """Take a store at `version` through the later steps, inside the caller's transaction."""
    operations = Operations(MigrationContext.configure(connection))
    for step in STEPS[version:]:
        step(operations)
    connection.execute(text("update surehand_about set version = :version"), {"version": len(STEPS)})
