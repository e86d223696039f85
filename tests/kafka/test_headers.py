"""Records' headers on a real broker: schema ids are read from them, and none stops a worker."""

from contextlib import closing

import orjson
from kafka import KafkaProducer

from stream_gnm.kafka.port import connect
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.worker import Worker
from tests.formats.producers import avro, mock_registry
from tests.kafka.feeds import START, eventually, stream


class NotText(str):
    """A header's name as a producer in C can write it."""

    def encode(self, *_):
        return b"\xff\xfe"


def test_schema_ids_in_headers_and_headers_that_are_not_text(broker, client, name):
    def record(step, *headers):
        framed = avro("pump", START + 60 * step, float(step))
        return {"value": framed[5:], "headers": [("__value_schema_id", framed[:5]), *headers]}

    unknown = [("__value_schema_id", b"\0\xff\xff\xff\xff")]
    not_text = {"value": avro("pump", START + 60, 1.0), "headers": [(NotText(), b"x")]}
    records = [record(0), not_text, record(2) | {"headers": unknown}]
    records.append(record(3, ("trace", b"")))
    topics = {"input": [name], "output": f"{name}-out", "group": name, "partitions": 1}
    with mock_registry() as registry:
        settings = WorkerSettings(
            bootstrap=broker.address,
            kafka_client=client,
            format="avro",
            schema_registry=registry.url,
            **topics,
        )
        with closing(connect(settings)) as cluster, closing(Worker(settings)) as worker:
            cluster.create_topic(name, 1, {})
            with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
                for each in records:
                    producer.send(name, **each).get(30)
            worker.start()
            eventually(lambda: worker.step() or worker.status.total.forecasts == 3, seconds=25)
            eventually(lambda: len(list(stream(cluster, f"{name}-out"))) == 3)
            values = [orjson.loads(r.value)["value"] for r in stream(cluster, f"{name}-out")]
            (letter,) = eventually(lambda: list(stream(cluster, f"{name}-out.dead-letters")))
    assert values == [0, 1, 3]
    assert unknown[0] in letter.headers
