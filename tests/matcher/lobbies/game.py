"""A matcher on a clock of whole seconds, which keeps what it said and its compacted changelog."""

from evenmatch import Matcher, Settings

DUEL = "teams = 2\nteam_size = 1\n"
DOUBLES = "teams = 2\nteam_size = 2\n"
SHORT = "teams = 2\nteam_size = 3\nmin_players = 2\nauto_backfill = true\n"


class Game:
    def __init__(self, queue, *records, restarts=False):
        """One that `restarts` goes on from its changelog after every second in which it wrote."""
        self.settings = Settings.from_toml(f"[queues.default]\n{queue}")
        self.matcher = Matcher(self.settings, journal=True)
        self.lobbies, self.backfills, self.statuses, self.outcomes = [], [], [], []
        self.stored, self.now, self._restarts = {}, 0, restarts
        self.send(*records)

    @property
    def lobby_id(self):
        return self.lobbies[-1].lobby_id

    def send(self, *records, at=None):
        self.wait_until(self.now if at is None else at - 1)
        self.now = self.now if at is None else at
        for record in records:
            self._take(self.matcher.apply(record, self.now))
        return self._sweep()

    def command(self, kind, at=None, **fields):
        """For the latest lobby, unless it names another. Returns its outcome."""
        count = len(self.outcomes)
        self.send({"type": kind, "lobby_id": self.lobby_id, **fields}, at=at)
        [outcome] = self.outcomes[count:]
        return outcome

    def wait_until(self, moment):
        while self.now < moment:
            self.now += 1
            self._sweep()
        return self

    def erase(self, player):
        self._take(self.matcher.erase(player, self.now))
        return self._sweep()

    def restart(self):
        self.matcher = Matcher(self.settings, journal=True)
        self.matcher.restore(self.stored, self.now)
        return self

    def news(self, ticket_id):
        """The statuses that someone who holds this id would heed."""
        return [s for s in self.statuses if ticket_id in (s.ticket_id, *s.stands_for)]

    def story(self, ticket_id):
        return [status.code or status.status for status in self.news(ticket_id)]

    def joiners(self):
        return sorted(each for fill in self.backfills for each in fill.tickets)

    def _sweep(self):
        self._take(self.matcher.sweep(self.now))
        changes = self.matcher.take_changes()
        self.stored = {key: value for key, value in (self.stored | dict(changes)).items() if value}
        return self.restart() if changes and self._restarts else self

    def _take(self, events):
        self.lobbies += events.lobbies
        self.backfills += events.backfills
        self.statuses += events.statuses
        self.outcomes += events.outcomes
