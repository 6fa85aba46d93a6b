"""The settings that a matcher goes by, lowered once for all its pools."""

from typing import Any

from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.tickets.intake import Intake
from evenmatch.schemas.records import Arm
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable


class Queues:
    def __init__(self, settings: Settings, version: int | None, skills: SkillTable) -> None:
        self.rules: dict[str, QueueRules] = {}
        self.skills: SkillTable = skills
        self.arm: Arm | None = None
        self.take_up(settings, version)

    def take_up(self, settings: Settings, version: int | None) -> set[str]:
        """Returns the queues that are new, gone or different. The others keep their rules."""
        rules: dict[str, QueueRules] = {}
        for name, queue in settings.queues.items():
            held = self.rules.get(name)
            is_same = held is not None and held.settings == queue
            rules[name] = (
                self.rules[name] if is_same else QueueRules(queue, settings.limits, self.skills)
            )
        changed = {n for n in (*rules, *self.rules) if rules.get(n) is not self.rules.get(n)}
        self.rules = rules
        self.shares: dict[Any, float] = {
            name: queue.share for name, queue in settings.queues.items() if not queue.paused
        }
        # Whether a result can matter once its lobby has finished.
        self.reads_results: bool = any(
            [q.counts_offences or q.failed_game_priority_sec for q in settings.queues.values()]
        )
        self.settings: Settings = settings
        self.version: int | None = version
        self.intake: Intake = Intake(rules, settings.limits)
        return changed
