"""Who may use the API and the console. Keys and log-ins are random, so a plain hash is enough to store."""

import hashlib
import secrets
from datetime import timedelta
from typing import Literal, get_args

from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session

from herdmark.errors import HerdmarkError
from herdmark.herd.farm import Books
from herdmark.names import clean_name
from herdmark.stores.tables import AuditEntry, Key, Login, now

Role = Literal["viewer", "manager", "operator"]
LOGIN_LASTS = timedelta(days=14)


def allows(key: Key, role: Role) -> bool:
    return get_args(Role).index(key.role) >= get_args(Role).index(role)


def issue(session: Session, farm_id: int | None, name: str, role: Role) -> tuple[Key, str]:
    """The secret is not kept."""
    if farm_id is None and role != "operator":
        raise HerdmarkError("only an operator's key can be for every farm; name one with --farm")
    secret = f"hm_{secrets.token_urlsafe(32)}"
    session.add(
        key := Key(farm_id=farm_id, name=clean_name(name, "a key"), role=role, digest=_digest(secret))
    )
    session.flush()
    return key, secret


def in_force() -> Select[Key]:
    return select(Key).where(Key.revoked_at.is_(None)).order_by(Key.id)


def presented(session: Session, secret: str) -> Key | None:
    return session.scalar(in_force().filter_by(digest=_digest(secret)))


def log_in(session: Session, key: Key) -> str:
    session.execute(delete(Login).where(Login.until < now()))
    session.add(
        Login(key_id=key.id, digest=_digest(token := secrets.token_urlsafe(32)), until=now() + LOGIN_LASTS)
    )
    return token


def logged_in(session: Session, token: str) -> Key | None:
    return session.scalar(in_force().join(Login).where(Login.digest == _digest(token), Login.until > now()))


def log_out(session: Session, token: str) -> None:
    session.execute(delete(Login).filter_by(digest=_digest(token)))


def audit(books: Books, who: str, what: str) -> None:
    books.session.add(AuditEntry(farm_id=books.farm.id, who=who, what=what))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()
