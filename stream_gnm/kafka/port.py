"""The way in to Kafka: chooses a client for the protocols."""

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.protocols import Cluster
from stream_gnm.kafka.settings import KafkaSettings


def connect(settings: KafkaSettings) -> Cluster:
    """Reach the broker with the chosen client, or say in one line why that failed."""
    if settings.kafka_client == "kafka-python":
        from stream_gnm.kafka.clients.kafka_python.cluster import KafkaPythonCluster

        return KafkaPythonCluster(settings)
    try:
        from stream_gnm.kafka.clients.confluent.cluster import ConfluentCluster
    except ModuleNotFoundError as error:
        raise UserError(
            "kafka_client = 'confluent' needs the `fast` extra: pip install confluent-kafka"
        ) from error
    return ConfluentCluster(settings)
