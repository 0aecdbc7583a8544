"""Produces and consumes with a Python client, in the line format that clients_test.go describes."""

import itertools
import sys


def decode(field):
    return None if field == "null" else bytes.fromhex(field[1:])


def encode(data):
    return "null" if data is None else "x" + data.hex()


def read_by_codec():
    """Yields each codec with its (partition, timestamp, key, value, headers) tuples."""
    for codec, lines in itertools.groupby(map(str.split, sys.stdin), key=lambda f: f[0]):
        yield codec, [
            (int(f[1]), int(f[3]), decode(f[4]), decode(f[5]), list(zip(f[6::2], map(decode, f[7::2]))))
            for f in lines
        ]


def show(partition, offset, timestamp, key, value, headers):
    pairs = [f"{name} {encode(data)}" for name, data in headers or []]
    print(partition, offset, timestamp, encode(key), encode(value), *pairs)


class ConfluentKafka:
    def produce(self, address, topic):
        from confluent_kafka import Producer

        for codec, records in read_by_codec():
            acks = {}
            producer = Producer({
                "bootstrap.servers": address, "enable.idempotence": True,
                "compression.type": codec, "enable.metrics.push": False,
            })
            for i, (partition, timestamp, key, value, headers) in enumerate(records):
                producer.produce(
                    topic, value, key, partition=partition, timestamp=timestamp, headers=headers,
                    on_delivery=lambda error, m, i=i: acks.update({i: error or f"{m.partition()} {m.offset()}"}),
                )
            producer.flush()
            for i in range(len(records)):
                print(acks[i])

    def consume(self, address, topic, group, count):
        from confluent_kafka import Consumer, KafkaException

        consumer = Consumer({
            "bootstrap.servers": address, "group.id": group, "auto.offset.reset": "earliest",
            "partition.assignment.strategy": "cooperative-sticky", "check.crcs": True,
            "enable.auto.commit": False, "enable.metrics.push": False,
        })
        consumer.subscribe([topic])
        for _ in range(int(count)):
            m = consumer.poll()
            if m.error():
                raise KafkaException(m.error())
            show(m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value(), m.headers())
        consumer.commit(asynchronous=False)
        consumer.close()


class KafkaPython:
    def produce(self, address, topic):
        from kafka import KafkaProducer

        for codec, records in read_by_codec():
            producer = KafkaProducer(
                bootstrap_servers=address, enable_idempotence=True, linger_ms=1000,
                compression_type=None if codec == "none" else codec,
            )
            acks = [
                producer.send(topic, value, key, headers, partition, timestamp)
                for partition, timestamp, key, value, headers in records
            ]
            producer.flush()
            for ack in acks:
                print(ack.get().partition, ack.get().offset)
            producer.close()

    def consume(self, address, topic, group, count):
        from kafka import KafkaConsumer

        consumer = KafkaConsumer(
            topic, bootstrap_servers=address, group_id=group, auto_offset_reset="earliest", enable_auto_commit=False,
        )
        for m in itertools.islice(consumer, int(count)):
            show(m.partition, m.offset, m.timestamp, m.key, m.value, m.headers)
        consumer.commit()
        consumer.close()


if __name__ == "__main__":
    library, action, *args = sys.argv[1:]
    client = {"confluent-kafka": ConfluentKafka, "kafka-python": KafkaPython}[library]()
    getattr(client, action)(*args)
