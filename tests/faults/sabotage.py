"""Ways to break the product, and to see what the checker then finds."""

from contextlib import suppress
from itertools import chain

from msgspec import json
from msgspec.structs import replace

from evenmatch.matcher.core import Matcher
from evenmatch.schemas.errors import StateError
from evenmatch.schemas.queue_settings import QueueSettings
from tests.faults.checker import violations
from tests.faults.simulation import Simulation

# Most breaks show within a short storm, so many short ones find them soonest.
STORM_SEC = 20
MOST_SEEDS = 80


def findings(prepare=None, seeds=MOST_SEEDS):
    """The violations of one seed after another."""
    for seed in range(seeds):
        simulation = Simulation(seed)
        if prepare:
            prepare(simulation)
        simulation.accept_loss = True  # Or the product might notice before the checker does.
        # With records lost, the product or the history may trip first. Another seed will do.
        with suppress(StateError, KeyError):
            yield from violations(simulation.play(STORM_SEC))


def change_the_queues(patch, change):
    """The matcher alone goes by `change(queue)`."""
    init, take_up = Matcher.__init__, Matcher.take_up

    def changed(settings):
        queues = {name: change(queue) for name, queue in settings.queues.items()}
        return replace(settings, queues=queues)

    patch.setattr(Matcher, "__init__", lambda self, own, **rest: init(self, changed(own), **rest))
    patch.setattr(Matcher, "take_up", lambda self, own, *rest: take_up(self, changed(own), *rest))


def leave_out_of_the_queues(patch, key):
    change_the_queues(patch, lambda queue: replace(queue, **{key: getattr(QueueSettings(), key)}))


def meddle_with_inputs(patch, core, meddle):
    """`meddle` takes each record's fields, and gives those to read in their place."""
    add = core.add

    def add_checked(self, record, now):
        self.add(json.decode(json.encode(record)), record.at, now)

    patch.setattr(core, "add", lambda self, fields, *times: add(self, meddle(fields), *times))
    patch.setattr(core, "add_checked", add_checked)


def meddle_with_outputs(patch, core, meddle):
    """`meddle` takes each output, and gives those to write in its place."""
    take = core.take_outputs
    patch.setattr(core, "take_outputs", lambda *given: [*chain(*map(meddle, take(*given)))])
