"""The database of the queue: SQLite in the home, or the PostgreSQL that a URL names."""

import json
import os
from typing import Any

import sqlalchemy as sa
from dbos import DBOS
from filelock import FileLock

from recurra.errors import InputError, RecurraError
from recurra.pipeline.home import Home
from recurra.storage import FORMAT, check_format

URL_VARIABLE = "RECURRA_DATABASE_URL"


class _Json(sa.TypeDecorator[Any]):
    """Kept as text, since PostgreSQL's own JSON refuses NaN."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Any) -> str:
        return json.dumps(value)

    def process_result_value(self, value: Any, dialect: Any) -> Any:
        return json.loads(value)


_TABLES = sa.MetaData()
_FORMAT = sa.Table("recurra_format", _TABLES, sa.Column("format", sa.Integer, primary_key=True))
JOBS = sa.Table(
    "recurra_jobs",
    _TABLES,
    sa.Column("number", sa.Integer, primary_key=True),  # In order of submission.
    sa.Column("id", sa.String, nullable=False, unique=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("job", _Json, nullable=False),
    sa.Column("idempotency_key", sa.String, unique=True),
    sa.Column("request_sha256", sa.String, nullable=False),
    sa.Column("submitted", sa.Double, nullable=False),
    sa.Column("started", sa.Double),
    sa.Column("ended", sa.Double),
    # Each resume or move begins a new turn, in which what is left of the last has no say.
    sa.Column("turn", sa.Integer, nullable=False, default=1),
    sa.Column("starts", sa.Integer, nullable=False, default=0),
    sa.Column("kills", sa.Integer, nullable=False, default=0),
    sa.Column("progress", _Json, nullable=False, default={}),
    sa.Column("ending", _Json, nullable=False, default={}),
    sa.Index("recurra_jobs_by_state", "state", "number"),
    sa.Index("recurra_jobs_by_name", "name", "number"),
)
# One row, for workers on other machines.
SERVICE = sa.Table(
    "recurra_service",
    _TABLES,
    sa.Column("home", sa.String, primary_key=True),
    sa.Column("data_folders", _Json, nullable=False),
)


def database_url(home: Home) -> sa.URL:
    if not (given := os.environ.get(URL_VARIABLE)):
        return sa.URL.create("sqlite", database=str(home.root / "jobs.sqlite"))
    try:
        url = sa.make_url(given)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or not url.drivername.startswith("postgres") or not url.database:
        raise InputError(f"Write {URL_VARIABLE} as postgresql://USER:PASSWORD@HOST/DATABASE.")
    return url.set(drivername="postgresql+psycopg")


def address_of(url: sa.URL) -> str:
    """Without a password."""
    if url.drivername == "sqlite":
        return "jobs.sqlite"
    host = f"{url.host or ''}:{url.port}" if url.port else url.host or ""
    return f"postgresql://{host}/{url.database}"


def open_database(home: Home) -> sa.Engine:
    """With our tables and those of DBOS."""
    home.create()
    url = database_url(home)
    is_sqlite = url.drivername == "sqlite"
    waits = {"timeout": 30} if is_sqlite else {"connect_timeout": 5}
    engine = sa.create_engine(url, connect_args=waits, pool_pre_ping=not is_sqlite)
    try:
        with FileLock(home.lock("database")):
            _create_tables(engine)
    except sa.exc.DBAPIError as error:
        reason = " ".join(str(error.orig).split())
        raise RecurraError(
            f"Cannot use the queue's database, {address_of(url)}: {reason} Check {URL_VARIABLE}."
        ) from None
    return engine


def _create_tables(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        has_table = sa.inspect(connection).has_table(_FORMAT.name)
        found = connection.scalar(sa.select(_FORMAT)) if has_table else None
        check_format(found or FORMAT, f"The queue in {address_of(engine.url)}")
        if engine.name == "sqlite":  # So that readers never wait for a writer.
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        _TABLES.create_all(connection)
        if found is None:
            connection.execute(_FORMAT.insert().values(format=FORMAT))
    DBOS.migrate(engine.url.render_as_string(hide_password=False))
