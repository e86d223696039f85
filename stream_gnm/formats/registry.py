"""Avro schemas from a Confluent schema registry, each fetched once."""

import json
from time import monotonic
from typing import Any
from urllib.parse import quote

import fastavro
import urllib3

from stream_gnm.core.errors import UserError
from stream_gnm.formats.contract import Unavailable, Unreadable
from stream_gnm.formats.settings import FormatSettings

MAX_DEPTH = 50
_NO_SUCH_SCHEMA = 40403  # the registry's own code, which tells this from a wrong URL's 404
_REFUSALS_LAST = 30  # seconds


class Registry:
    """Only the registry's own word makes a message unreadable. Any other failure is an outage."""

    def __init__(self, settings: FormatSettings) -> None:
        self._url = str(settings.schema_registry).rstrip("/")
        auth, authorities = settings.schema_registry_auth, settings.schema_registry_ca
        self._http = urllib3.PoolManager(
            headers=urllib3.make_headers(basic_auth=auth.get_secret_value() if auth else None),
            ca_certs=str(authorities) if authorities else None,
            timeout=2.0,  # short, so that a worker keeps its place in its group
            retries=urllib3.Retry(2, backoff_factor=0.2, respect_retry_after_header=False),
        )
        self._schemas: dict[int, Any] = {}
        self._refusals: dict[int, str] = {}
        self._refusals_expire = 0.0

    def schema(self, schema_id: int) -> Any:
        """The parsed schema of this id."""
        if schema_id in self._schemas:
            return self._schemas[schema_id]
        if monotonic() > self._refusals_expire:
            self._refusals, self._refusals_expire = {}, monotonic() + _REFUSALS_LAST
        if schema_id not in self._refusals:
            try:
                self._schemas[schema_id] = self._load(schema_id)
                return self._schemas[schema_id]
            except Unreadable as fault:
                self._refusals[schema_id] = f"schema {schema_id} {fault}"
        raise Unreadable("bad schema", self._refusals[schema_id])

    def _load(self, schema_id: int) -> Any:
        entries = self._with_references(f"schemas/ids/{schema_id}", set())
        if (kind := entries[-1].get("schemaType", "AVRO")) != "AVRO":
            raise Unreadable("bad schema", f"is {kind}, not Avro")
        named: dict[str, Any] = {}
        try:
            for entry in entries:
                schema = fastavro.parse_schema(json.loads(entry["schema"]), named)
        except Exception as error:  # as with records, of many kinds
            raise Unreadable("bad schema", f"is not valid Avro: {error!r:.100}") from None
        _takes_bytes(schema, named, depth=0)
        return schema

    def _with_references(self, path: str, seen: set[str]) -> list[dict[str, Any]]:
        """A schema, after those that it refers to."""
        if path in seen:
            return []
        seen.add(path)
        entry, needed = self._get(path), []
        for reference in entry.get("references") or ():
            subject, version = quote(reference["subject"], safe=""), int(reference["version"])
            needed += self._with_references(
                f"subjects/{subject}/versions/{version}?deleted=true", seen
            )
        return [*needed, entry]

    def _get(self, path: str) -> dict[str, Any]:
        where = f"the schema registry at {self._url}"
        try:
            response = self._http.request("GET", f"{self._url}/{path}")
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"cannot reach {where}: {cause.__cause__ or cause}") from None
        if response.status in (401, 403):
            raise UserError(f"{where} refused access; check schema_registry_auth")
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {}
        if answer.get("error_code") == _NO_SUCH_SCHEMA:
            raise Unreadable("bad schema", f"is not in {where}")
        if response.status != 200 or "schema" not in answer:
            raise Unavailable(f"{where} gave no schema for /{path} (HTTP {response.status})")
        return answer


def _takes_bytes(schema: Any, named: dict[str, Any], depth: int) -> bool:
    """Whether each value takes room. Refuses schemas that let a few bytes fill stack or memory."""
    if depth > MAX_DEPTH:
        raise Unreadable("bad schema", f"is recursive, or nests more than {MAX_DEPTH} levels deep")

    def inner(part: Any) -> bool:
        return _takes_bytes(part, named, depth + 1)

    match named.get(schema, schema) if isinstance(schema, str) else schema:
        case "null" | {"type": "null"} | {"type": "fixed", "size": 0}:
            return False
        case {"type": "record" | "error", "fields": fields}:
            return sum(inner(field["type"]) for field in fields) > 0
        case {"type": "array", "items": items} if not inner(items):
            raise Unreadable("bad schema", "has an array of items that take no bytes")
        case {"type": "map", "values": values}:
            inner(values)
        case [*branches]:
            for branch in branches:
                inner(branch)
    return True
