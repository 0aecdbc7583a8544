"""Obeys the commands that client_transactions_test.go describes, with confluent-kafka."""

import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

COMMON = {"bootstrap.servers": sys.argv[1], "enable.metrics.push": False}
CONSUMER = COMMON | {"auto.offset.reset": "earliest", "enable.auto.commit": False, "fetch.wait.max.ms": 20}


class Commands:
    def __init__(self):
        self.producers = {}
        self.member = None
        self.position = None

    def init(self, name, transactional_id, timeout):
        self.producers[name] = Producer(COMMON | {"transactional.id": transactional_id, "transaction.timeout.ms": timeout})
        self.producers[name].init_transactions()

    def begin(self, name):
        self.producers[name].begin_transaction()

    def commit(self, name):
        self.producers[name].commit_transaction()

    def abort(self, name):
        self.producers[name].abort_transaction()

    def send(self, name, topic, partition, value):
        errors = []
        self.producers[name].produce(topic, value, partition=int(partition), on_delivery=lambda error, _: errors.append(error))
        self.producers[name].flush()
        if errors[0]:
            raise KafkaException(errors[0])

    def offsets(self, name):
        self.producers[name].send_offsets_to_transaction([self.position], self.member.consumer_group_metadata())

    def join(self, group, protocol, topic):
        if self.member is not None:
            self.member.close()
        self.member = Consumer(CONSUMER | {"group.id": group, "group.protocol": protocol})
        self.member.subscribe([topic])

    def take(self):
        m = self.member.poll()
        if m.error():
            raise KafkaException(m.error())
        self.position = TopicPartition(m.topic(), m.partition(), m.offset() + 1)
        return m.value().decode()

    def read(self, isolation, topic):
        values = []
        reader = Consumer(CONSUMER | {"group.id": "unused", "isolation.level": isolation, "enable.partition.eof": True})
        for partition in range(2):
            reader.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
            while not (m := reader.poll()).error():
                values.append(m.value().decode())
            if m.error().code() != KafkaError._PARTITION_EOF:
                raise KafkaException(m.error())
        reader.close()
        return f"[{' '.join(values)}]"


commands = Commands()
for command, *words in map(str.split, sys.stdin):
    try:
        print(getattr(commands, command)(*words) or "ok")
    except KafkaException as e:
        if e.args[0].code() != KafkaError._FENCED:
            raise
        print("fenced")
