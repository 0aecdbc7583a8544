"""Obeys the commands that client_members_test.go describes, with confluent-kafka."""

import os
import sys
import threading
import traceback

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

printing = threading.Lock()


class Member(threading.Thread):
    def __init__(self, name, subscription, *settings):
        super().__init__(name=name, daemon=True)
        self.subscription = subscription.split(",")
        self.leaving = False
        # The offsets to commit, kept here so that they cover only what has been printed.
        self.done = {}
        self.consumer = Consumer({
            "bootstrap.servers": sys.argv[1], "auto.offset.reset": "earliest", "enable.auto.commit": False,
            "fetch.wait.max.ms": 50, "enable.metrics.push": False,
        } | dict(setting.split("=") for setting in settings))

    def run(self):
        self.consumer.subscribe(self.subscription, on_assign=self.on_assign, on_revoke=self.on_revoke, on_lost=self.on_lost)
        while not self.leaving:
            m = self.consumer.poll(0.05)
            if m is None:
                continue
            if m.error():
                # librdkafka wraps a fatal error, and keeps only its text.
                if m.error().code() == KafkaError._FATAL and "instance ID is still used" in m.error().str():
                    self.say("unreleased")
                    return
                raise KafkaException(m.error())
            self.say("read", f"{m.topic()}/{m.partition()}", m.offset())
            self.done[m.topic(), m.partition()] = m.offset() + 1
        self.consumer.close()
        self.say("left")

    def on_assign(self, _, partitions):
        self.say_each("assigned", partitions)

    def on_revoke(self, consumer, partitions):
        if self.done:
            offsets = [TopicPartition(*partition, offset) for partition, offset in self.done.items()]
            for committed in consumer.commit(offsets=offsets, asynchronous=False):
                if committed.error:
                    raise KafkaException(committed.error)
        self.done.clear()
        self.say_each("revoked", partitions)

    def on_lost(self, _, partitions):
        self.say_each("lost", partitions)

    def say_each(self, verb, partitions):
        for p in partitions:
            self.say(verb, f"{p.topic}/{p.partition}")

    def say(self, verb, *rest):
        with printing:
            print(verb, self.name, *rest)


def fail(failure):
    traceback.print_exception(failure.exc_value)
    os._exit(1)


threading.excepthook = fail
members = {}
for command, name, *words in map(str.split, sys.stdin):
    if command == "leave":
        members[name].leaving = True
    else:
        members[name] = Member(name, *words)
        members[name].start()
