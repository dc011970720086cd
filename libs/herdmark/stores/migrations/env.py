"""Run by Alembic, on the connection that `database.py` hands it."""

from alembic import context

from herdmark.stores.tables import Row

context.configure(context.config.attributes["connection"], target_metadata=Row.metadata, render_as_batch=True)
context.run_migrations()
