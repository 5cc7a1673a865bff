"""DBOS's queue, as a submitter sees it. An entry holds a job's id and turn, and nothing else."""

import time

from sqlalchemy import Connection

from surehand.core.extras import MissingExtra, needs_extra
from surehand.errors import SkillError
from surehand.secrets.redaction import redact
from surehand.store.base import StoreError
from surehand.store.database import Database

try:
    with needs_extra("jobs", "A job"):
        from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
except MissingExtra as error:
    raise SkillError(str(error), "unavailable", retryable=False) from None

NAME = "surehand"  # Of the application, its queue and its one workflow.
SCHEMA = "surehand_dbos"
VERSION = "1"  # DBOS would hash the source, and leave the jobs from before a deploy to workers that are gone.


def entry_id(id: str, turn: int) -> str:
    return f"{id}-{turn}"


class Queue:
    """Making one sets up DBOS's tables, which its client does not."""

    def __init__(self, database: Database) -> None:
        if database.url.get_backend_name() == "sqlite" and not database.url.database:
            raise SkillError("Jobs need a store in a file or on a server.", "unavailable", retryable=False)
        self.url = database.url.render_as_string(hide_password=False)
        with database.transaction(write=False):  # The file must be ours: private, and in WAL mode.
            pass
        try:
            DBOS.migrate(self.url, schema=SCHEMA)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise StoreError(redact(f"The job queue at {database.url} cannot be set up: {cause}")) from None
        self._client = DBOSClient(
            system_database_url=self.url,
            dbos_system_schema=SCHEMA,
            serializer=DBOSPortableJSONSerializer(),
            application_name=NAME,
            lazy=True,  # It only ever uses our connections.
        )

    def put(self, connection: Connection, id: str, turn: int, due: float) -> None:
        """Enqueue in the transaction that writes the job's row, so that there is never one without the other."""
        options: EnqueueOptions = {
            "workflow_name": NAME,
            "queue_name": NAME,
            "workflow_id": entry_id(id, turn),
            "app_version": VERSION,
        }
        if (delay := due - time.time()) > 0:
            options["delay_seconds"] = delay
        self._client.enqueue_in_transaction(connection, options, id, turn)
