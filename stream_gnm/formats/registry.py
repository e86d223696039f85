"""Avro schemas from a Confluent schema registry, each fetched once."""

from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import quote

import urllib3

from stream_gnm.formats.avro_schema import WriterSchema
from stream_gnm.formats.confluent import SchemaId
from stream_gnm.formats.contract import NOT_THE_RECORDS_FAULT, AccessDenied, Unavailable, Unreadable
from stream_gnm.formats.settings import FormatSettings

_LARGEST_ID = 2**31 - 1  # the registry takes a larger one for a wrong URL
_REFUSALS_LAST = 30  # seconds
_CONTROL = "subjects?limit=1"  # a request that any working registry answers
_CONFIRMATIONS = 3  # in a row, since a balancer may take turns between sound and broken servers


class _Answer(NamedTuple):
    status: int
    body: Any

    @property
    def code(self) -> int:
        """The registry's own error code: the status and two more digits."""
        code = self.body.get("error_code") if type(self.body) is dict else None
        return code if type(code) is int else 0

    @property
    def has_schema(self) -> bool:
        return self.status == 200 and type(self.body) is dict and "schema" in self.body

    @property
    def is_not_found(self) -> bool:
        """No such schema, subject or version, as against a wrong URL's plain 404."""
        return self.code // 100 == 404

    @property
    def is_outage(self) -> bool:
        return self.status in (408, 429) or self.status > 500 or self.code // 100 == 500

    @property
    def is_working(self) -> bool:
        return self.is_not_found or (self.status == 200 and type(self.body) is list)


class Registry:
    """A message is unreadable only if a working registry withholds its schema."""

    def __init__(self, settings: FormatSettings) -> None:
        self._url = str(settings.schema_registry).rstrip("/")
        self._where = f"the schema registry at {self._url}"
        auth, authorities = settings.schema_registry_auth, settings.schema_registry_ca
        self._http = urllib3.PoolManager(
            headers=urllib3.make_headers(basic_auth=auth.get_secret_value() if auth else None),
            ca_certs=str(authorities) if authorities else None,
            timeout=2.0,  # short, so that a worker keeps its place in its group
            retries=urllib3.Retry(2, backoff_factor=0.2, respect_retry_after_header=False),
        )
        self._schemas: dict[SchemaId, WriterSchema] = {}
        self._refusals: dict[SchemaId, str] = {}
        self._refusals_expire = 0.0

    def schema(self, schema_id: SchemaId) -> WriterSchema:
        """The schema of this id or GUID."""
        if schema_id in self._schemas:
            return self._schemas[schema_id]
        if monotonic() > self._refusals_expire:
            self._refusals, self._refusals_expire = {}, monotonic() + _REFUSALS_LAST
        if schema_id not in self._refusals:
            try:
                self._schemas[schema_id] = self._load(schema_id)
                return self._schemas[schema_id]
            except NOT_THE_RECORDS_FAULT:
                raise
            except Unreadable as fault:
                self._refusals[schema_id] = f"schema {schema_id} {fault}"
            except Exception as error:  # as with records, of many kinds
                self._refusals[schema_id] = f"schema {schema_id} is not valid Avro: {error!r:.100}"
        raise Unreadable("bad schema", self._refusals[schema_id])

    def _load(self, schema_id: SchemaId) -> WriterSchema:
        is_number = isinstance(schema_id, int)
        if is_number and int(schema_id) > _LARGEST_ID:
            raise Unreadable("bad schema", "is past the largest id that a registry gives")
        path = f"schemas/{'ids' if is_number else 'guids'}/{schema_id}"
        entries = self._with_references(path, set())
        if (kind := entries[-1].get("schemaType") or "AVRO") != "AVRO":
            hint = "; try --format json" if kind == "JSON" else ""
            raise Unreadable("bad schema", f"is {kind!r:.20}, not Avro{hint}")
        return WriterSchema(str(schema_id), [entry["schema"] for entry in entries])

    def _with_references(self, path: str, seen: set[str]) -> list[dict[str, Any]]:
        """A schema, after those that it refers to."""
        if path in seen:
            return []
        seen.add(path)
        entry, needed = self._entry(path), []
        for reference in entry.get("references") or ():
            subject, version = quote(reference["subject"], safe=""), int(reference["version"])
            needed += self._with_references(
                f"subjects/{subject}/versions/{version}?deleted=true", seen
            )
        return [*needed, entry]

    def _entry(self, path: str) -> dict[str, Any]:
        answer = self._get(path)
        if answer.has_schema:
            return answer.body
        outcome = f"/{path} (HTTP {answer.status})"
        if answer.is_not_found:
            raise Unreadable("bad schema", f"is not in {self._where}: {outcome}")
        if not answer.is_outage and self._fails_alone(path, answer.status):
            raise Unreadable("bad schema", f"is withheld by {self._where}: {outcome}")
        raise Unavailable(f"{self._where} gave no schema for {outcome}")

    def _fails_alone(self, path: str, status: int) -> bool:
        """Whether the registry answers other requests, and keeps failing this one."""
        for _ in range(_CONFIRMATIONS):
            control = self._get(_CONTROL)
            if control.status in (401, 403) and status in (401, 403):
                raise AccessDenied(f"{self._where} refused access; check schema_registry_auth")
            if not control.is_working:
                return False
        answers = (self._get(path) for _ in range(_CONFIRMATIONS))
        return all(again.status == status and not again.has_schema for again in answers)

    def _get(self, path: str) -> _Answer:
        try:
            response = self._http.request("GET", f"{self._url}/{path}")
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = getattr(error, "reason", None) or error
            cause = getattr(cause, "__cause__", None) or cause
            raise Unavailable(f"cannot reach {self._where}: {cause}") from None
        try:
            return _Answer(response.status, response.json())
        except ValueError:
            return _Answer(response.status, None)
