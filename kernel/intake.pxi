# Twins for matcher/tickets/intake.py and terms.py. They accept only what is plainly valid, and
# leave every refusal to Python.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize

cdef object Ticket, to_builtins
cdef Py_ssize_t MAX_NAME_CHARS, NAMES_BYTES, MAX_REMEMBERED, MAX_REMEMBERED_BYTES
cdef double MAX_SECONDS
from msgspec import to_builtins
from evenmatch.matcher.tickets.intake import NAMES_BYTES
from evenmatch.matcher.tickets.terms import MAX_REMEMBERED, MAX_REMEMBERED_BYTES
from evenmatch.schemas.records import MAX_NAME_CHARS, MAX_SECONDS, Ticket

# In the schema's order, which is that of a decoded ticket's keys.
cdef tuple FIELD_NAMES = (
    "ticket_id", "players", "owner", "party_id", "pool", "queue", "queries", "ranges",
    "multiple_of", "properties", "patience_sec", "waited_sec", "ratings", "roles", "pings",
    "backfill", "at", "type",
)
cdef enum:
    TICKET_ID, PLAYERS, OWNER, PARTY_ID, POOL, QUEUE, QUERIES, RANGES
    MULTIPLE_OF, PROPERTIES, PATIENCE_SEC, WAITED_SEC, RATINGS, ROLES, PINGS
    BACKFILL, AT, TYPE

cdef dict FIELDS = dict(zip(FIELD_NAMES, range(len(FIELD_NAMES))))
cdef Entry BLANK_ENTRY = Entry(None, ())


def Intake_read(self, tickets):
    cdef list entries = [], left = [], places = []
    cdef TermsReader terms = TermsReader(self)
    cdef Py_ssize_t surely_small = self._limits.ticket_bytes - NAMES_BYTES
    cdef Entry entry
    cdef list source = list(tickets)
    cdef Py_ssize_t index
    for index in range(len(source)):
        ticket = ticket_at(source, index)
        try:
            entry = entry_of(to_builtins(ticket) if type(ticket) is Ticket else ticket)
            if entry is not None:
                terms.fill(entry)
                if not is_plainly_valid(entry, surely_small):
                    self._check_players(entry)
        except Exception:
            entry = None
        if entry is None:
            places.append(len(entries))
            left.append(ticket)
        entries.append(entry)
    if left:
        for place, read in zip(places, type(self).read.__wrapped__(self, left)):
            entries[place] = read
    return entries


cdef Entry entry_of(ticket):
    if type(ticket) is not dict:
        return None
    cdef Entry entry = <Entry>copy_of(BLANK_ENTRY)
    cdef int field = -1
    for name, value in (<dict>ticket).items():
        field = field_named(name, field + 1)
        if value is None and field >= 0:
            continue
        if field == QUERIES:
            entry.queries = value
        elif field == RANGES:
            entry.ranges = value
        elif field == PROPERTIES:
            entry.properties = value
        elif field == PLAYERS and are_names(value):
            entry.players = untracked(tuple(value))
        elif field == TICKET_ID and is_name(value):
            entry.ticket_id = value
        elif field == OWNER and is_name(value):
            entry.owner = value
        elif field == PARTY_ID and is_name(value):
            entry.party_id = value
        elif field == POOL and is_name(value):
            entry.pool = value
        elif field == QUEUE and is_name(value):
            entry.queue = value
        elif field == MULTIPLE_OF and type(value) is int and 1 <= value <= 0x7FFFFFFF:
            entry.multiple_of = value
        elif field == PATIENCE_SEC and is_seconds(value):
            entry.patience_sec = as_float(value)
        elif field == WAITED_SEC and is_seconds(value):
            entry.waited_sec = as_float(value)
        elif field == AT and is_seconds(value):
            entry.at = as_float(value)
        elif not (field == TYPE and type(value) is str and value == "ticket"):
            return None
    if entry.ticket_id is None or not entry.players:
        return None
    if entry.owner is None:
        entry.owner = entry.players[0]
    return entry


cdef inline int field_named(name, int likely) except -2:
    """Keys are nearly always the very objects that name the fields here, and in their order."""
    cdef int field
    for field in range(likely, len(FIELD_NAMES)):
        if PyTuple_GET_ITEM(FIELD_NAMES, field) == <PyObject *>name:
            return field
    return FIELDS.get(name, -1) if type(name) is str else -1


cdef inline bint is_name(value) except -1:
    """Raises for half of a surrogate pair."""
    if type(value) is not str or not 0 < len(<str>value) <= MAX_NAME_CHARS:
        return False
    PyUnicode_AsUTF8AndSize(value, NULL)
    return True


cdef inline bint are_names(values) except -1:
    if type(values) is not list and type(values) is not tuple:
        return False
    for value in values:
        if not is_name(value):
            return False
    return True


cdef inline bint is_seconds(value) except -1:
    return (type(value) is float or type(value) is int) and 0 <= <double>value <= MAX_SECONDS


cdef inline as_float(number):
    return number if type(number) is float else <object><double>number


cdef bint is_plainly_valid(Entry entry, Py_ssize_t surely_small) except -1:
    cdef Py_ssize_t size = entry.terms.size_bytes, count = len(entry.players)
    if count == 1:
        return size <= surely_small
    size += count * (4 * MAX_NAME_CHARS + 8)
    return size <= surely_small and len(set(entry.players)) == count


cdef class TermsReader:
    """`TermsCache.__missing__` for a query that fits the last template, on a known schedule."""

    cdef object cache, pack, unpack, shapes
    cdef dict bound, schedules
    cdef list templates
    cdef Py_ssize_t most_bytes, most_properties, template_chars

    def __cinit__(self, intake):
        self.cache = cache = intake.terms
        self.pack, self.unpack, self.shapes = intake._pack, cache._unpack, cache.shapes
        self.bound, self.schedules = cache._bound, cache._schedules
        self.templates = cache.shapes._recent
        self.most_bytes = min(intake._limits.ticket_bytes, intake._limits.property_bytes)
        self.most_properties = intake._limits.properties
        self.template_chars = cache.shapes._template_chars

    cdef fill(self, Entry entry):
        key = self.pack((
            entry.queue, len(entry.players), entry.queries, entry.ranges, entry.multiple_of,
            entry.patience_sec, entry.properties,
        ))
        terms = (<dict>self.cache).get(key)
        if terms is None:
            terms = self.new_terms(key)
        entry.terms = self.cache[key] if terms is None else terms
        entry.queries = entry.ranges = entry.properties = None

    cdef Terms new_terms(self, bytes key):
        cdef Py_ssize_t held_bytes = self.cache._bytes
        if (
            len(key) > self.most_bytes
            or len(<dict>self.cache) >= MAX_REMEMBERED
            or held_bytes >= MAX_REMEMBERED_BYTES
        ):
            return None
        cdef Packed packed = self.unpack(key)
        cdef dict properties = packed.properties or {}
        if not packed.queries or len(properties) > self.most_properties:
            return None
        cdef QueryRung rung
        cdef list bound = []
        cdef list plan = [
            packed.queue, packed.party_size, packed.ranges, packed.multiple_of, packed.patience_sec
        ]
        for rung in <tuple?>packed.queries:
            plan.append(rung.at_sec)
            bound.append(self.bound.get(rung.query) or self.bind(rung.query))
        schedule = self.schedules.get(tuple(plan))
        if schedule is None:
            return None
        self.cache._bytes = held_bytes + len(key)
        shape = bound[0][0]
        fields = shape.fields
        for other, _ in bound:
            if other is not shape and not other.fields <= fields:
                fields = fields | other.fields
        queries, rungs = untracked(packed.queries), untracked(tuple(bound))
        terms = Terms(queries, properties, rungs, fields, schedule, len(key))
        (<dict>self.cache)[key] = terms
        return terms

    cdef bind(self, str text):
        match = None
        if self.templates and len(text) <= self.template_chars and text.isprintable():
            fullmatch, shape = self.templates[0]
            match = fullmatch(text)
        bound = untracked((shape, untracked(match.groups()))) if match else self.shapes.bind(text)
        self.bound[text] = bound
        return bound


def runs_of(list read):
    cdef list runs = [], run = None
    cdef Entry last = None
    for each in read:
        if type(each) is not Entry:
            runs.append(each)
            last = None
        elif last is not None and (
            (<Entry>each).pool is last.pool or (<Entry>each).pool == last.pool
        ):
            run.append(each)
        else:
            last, run = each, [each]
            runs.append(run)
    return runs
