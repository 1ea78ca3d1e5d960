"""A driver that does nothing but keep its commands and send the events that a test gives it."""

from backedge.model.protocol import Ability

HOST = frozenset(Ability) - {Ability.TYPE}
WATCHER = frozenset({Ability.STEP, Ability.STEP_INTO, Ability.WATCH, Ability.TYPE})


class FakeDriver:
    def __init__(self, abilities=HOST):
        self.abilities = abilities
        self.commands = []
        self.closed = False

    def start(self, listener):
        self.emit = listener

    def send(self, command):
        self.commands.append(command)

    def close(self):
        self.closed = True

    def sent(self, kind):
        return [command for command in self.commands if isinstance(command, kind)]
