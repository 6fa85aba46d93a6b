# Twins for matcher/search/search.py.

cdef list NO_LEVELS = []


cdef class FirstChoices:
    """Grows lobbies in a plain queue, as far as no pick has to be taken back."""

    cdef object search, frame, preferences
    cdef list rows, kinds, entries, party_sizes
    cdef Matrix neighbours
    cdef Bits free, candidates
    cdef dict allowing, up_to, levels
    cdef Py_ssize_t largest_party

    def __cinit__(self, search):
        self.search, self.frame, self.preferences = search, search.frame, search._preferences
        self.rows, self.kinds, self.entries = self.frame.rows, self.frame.kinds, self.frame.entries
        self.party_sizes = self.frame.party_sizes
        self.neighbours = Matrix(self.frame.acceptance)
        self.free, self.candidates = Bits(len(self.entries)), Bits(len(self.entries))
        self.allowing, self.up_to, self.levels = {}, {}, {}
        self.largest_party = search.bounds.largest_party

    cdef Bits cached(self, dict cache, source, seats):
        found = cache.get(seats)
        if found is None:
            found = cache[seats] = Bits(len(self.entries), source[seats])
        return found

    cdef list levels_of(self, Kind kind):
        if not kind.shape.preferences:
            return NO_LEVELS
        levels = self.levels.get(kind)
        if levels is None:
            by_score = self.preferences.levels(kind)
            levels = self.levels[kind] = [Bits(len(self.entries), level) for level in by_score]
        return levels

    cdef bint serve(self, Py_ssize_t anchor, Kind kind, bytearray taken, list matches) except -1:
        cdef Entry entry
        cdef Bits level, candidates = self.candidates
        cdef Py_ssize_t pick = anchor, position, seats = kind.sizes.bit_length() - 1
        cdef const uint8_t *neighbours
        cdef list levels = self.levels_of(kind), picks = [], chosen = [], siblings = []
        self.free.trim()
        candidates.become_both(self.free, self.cached(self.allowing, self.search.allowing, seats))
        while pick >= 0:
            neighbours = self.neighbours.row(self.rows[pick])
            fetch(neighbours, (candidates.top + 7) // 8)
            entry = self.entries[pick]
            picks.append(pick)
            chosen.append(entry)
            candidates.discard(pick)
            if entry.shares_player:
                for position in positions_of(self.frame, entry.players):
                    siblings.append(position)
                    candidates.discard(position)
            seats -= <Py_ssize_t>self.party_sizes[pick]
            if not seats:
                matches.append(Match(picks, chosen))
                for position in picks + siblings:
                    taken[position] = True
                    self.free.discard(position)
                return True
            candidates.keep_row(neighbours, self.neighbours.width)
            if seats < self.largest_party:
                fitting = self.cached(self.up_to, self.search.bounds.up_to, seats)
                candidates.become_both(candidates, fitting)
            candidates.trim()
            for level in levels:
                pick = candidates.highest_in(level)
                if pick >= 0:
                    break
            else:
                pick = candidates.highest_in(candidates)
        return False


def Search_serve(self, line):
    if not self.frame.rules.is_plain or len(line) == 1:
        return type(self).serve.__wrapped__(self, line)
    cdef FirstChoices first = FirstChoices(self)
    cdef bytearray taken = self.taken, given_up = self._given_up
    cdef list matches = self.matches
    cdef Py_ssize_t anchor
    cdef Kind kind
    cdef bint has_seated = False
    first.free.load(self._candidates)
    for anchor in line:
        if anchor >= FAR:
            fetch_item(first.entries, anchor - FAR, 4)
        if taken[anchor] or given_up[<Py_ssize_t>first.rows[anchor]]:
            continue
        kind = first.kinds[anchor]
        if not kind.is_backfill and kind.sizes and first.serve(anchor, kind, taken, matches):
            has_seated = True
            continue
        if has_seated:
            self._candidates, has_seated = first.free.to_int(), False
        before = self._candidates
        self._serve_fully(anchor)
        if self._candidates is not before:
            first.free.load(self._candidates)
    self._candidates = first.free.to_int()


cdef list positions_of(frame, players):
    cdef dict holders = frame._holders, positions = frame.positions
    cdef list found = []
    for player in players:
        for entry in <tuple?>holders.get(player, ()):
            position = positions.get(entry)
            if position is not None:
                found.append(position)
    return found
