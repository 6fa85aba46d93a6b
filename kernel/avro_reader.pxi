# Every byte is taken through `take`, which is the one check against the end of the data.

from cpython.ref cimport Py_XDECREF, Py_INCREF, PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8

cdef extern from "Python.h":
    object PyObject_Vectorcall(object function, PyObject **arguments, size_t count, void *names)

cdef struct Input:
    const uint8_t *at
    const uint8_t *end

cdef enum:
    KEY_SLOTS = 256
    MAX_KEPT_BYTES = 64

# Maps' keys, by a hash of their bytes, so that a million tickets share their properties' names.
cdef list recent_keys = [""] * KEY_SLOTS


cdef class Reader:
    cdef Node root
    cdef object original

    def __cinit__(self, schema, original):
        self.root, self.original = Node(schema, ()), original

    def read(self, data, Py_ssize_t start):
        cdef Input source
        if type(data) is bytes and 0 <= start <= len(<bytes>data):
            source.at, source.end = <uint8_t *>data + start, <uint8_t *>data + len(<bytes>data)
            try:
                fields = read(self.root, &source)
                return fields, source.at - <uint8_t *>data
            except (Unusual, UnicodeDecodeError):
                pass
        return self.original(data, start)


cdef class CheckedReader:
    cdef Node root

    def __cinit__(self, schema, check):
        self.root = Node(schema, ())
        self.root.require(check)

    def read(self, data, Py_ssize_t start):
        """The record in its type, or None if anything at all is amiss."""
        cdef Input source
        if type(data) is not bytes or not 0 <= start <= len(<bytes>data):
            return None
        source.at, source.end = <uint8_t *>data + start, <uint8_t *>data + len(<bytes>data)
        try:
            record = read(self.root, &source)
        except Exception:
            return None
        return record if source.at == source.end else None


cdef inline const uint8_t *take(Input *source, int64_t count) except NULL:
    if not 0 <= count <= source.end - source.at:
        raise Unusual
    source.at += count
    return source.at - count


cdef inline int64_t read_long(Input *source) except? -1:
    cdef uint64_t zigzag = 0, byte
    cdef int shift
    for shift in range(0, 70, 7):
        byte = take(source, 1)[0]
        if shift == 63 and byte > 1:
            break
        zigzag |= (byte & 0x7F) << shift
        if byte < 0x80:
            return <int64_t>(zigzag >> 1) ^ -<int64_t>(zigzag & 1)
    raise Unusual


cdef inline int64_t read_count(Input *source) except -1:
    """The items in a block, each of at least a byte. A negative count is followed by a size."""
    cdef int64_t count = read_long(source), left = source.end - source.at
    if not -left <= count <= left:
        raise Unusual
    if count < 0:
        read_long(source)
        return -count
    return count


cdef inline str text_of(const uint8_t *start, Py_ssize_t length, str likely):
    cdef Py_ssize_t likely_length
    cdef const char *likely_start = PyUnicode_AsUTF8AndSize(likely, &likely_length)
    if length == likely_length and memcmp(start, likely_start, length) == 0:
        return likely
    return PyUnicode_DecodeUTF8(<const char *>start, length, NULL)


cdef str read_key(Input *source):
    cdef int64_t index, length = read_long(source)
    cdef const uint8_t *start = take(source, length)
    cdef size_t slot = 0
    if length > MAX_KEPT_BYTES:
        return text_of(start, length, "")
    for index in range(length):
        slot = (31 * slot + start[index]) % KEY_SLOTS
    key = recent_keys[slot] = text_of(start, length, recent_keys[slot])
    return key


cdef inline int check_bounds(Node node, double value) except -1:
    if node.has_bounds and not node.least <= value <= node.most:
        raise Unusual
    return 0


cdef read(Node node, Input *source):
    cdef int64_t number
    cdef double real
    if node.sort == UNION:
        number = take(source, 1)[0]
        if number & 1 or number >= 2 * len(node.parts):
            raise Unusual
        node = <Node>node.parts[number >> 1]
    if node.always_fails:
        raise Unusual
    if node.sort == NOTHING:
        return None
    if node.sort == STRING:
        return read_text(node, source)
    if node.sort == DOUBLE:
        memcpy(&real, take(source, sizeof(double)), sizeof(double))
        check_bounds(node, real)
        return real
    if node.sort == LONG:
        number = read_long(source)
        check_bounds(node, number)
        return number
    if node.sort == BOOLEAN:
        number = take(source, 1)[0]
        if number > 1:
            raise Unusual
        return number == 1
    if node.sort == RECORD:
        return read_fields(node, source) if node.make is None else read_struct(node, source)
    return read_array(node, source) if node.sort == ARRAY else read_map(node, source)


cdef inline read_text(Node node, Input *source):
    cdef int64_t length = read_long(source)
    cdef str text = text_of(take(source, length), length, node.last_text)
    if length <= MAX_KEPT_BYTES:
        node.last_text = text
    check_bounds(node, len(text))
    if node.choices is not None and text not in node.choices:
        raise Unusual
    return text if node.make is None else node.make(text)


cdef dict read_fields(Node node, Input *source):
    cdef dict fields = node.nulls.copy()
    for part in node.parts:
        value = read(<Node>part, source)
        if value is not None:
            fields[(<Node>part).name] = value
    return fields


cdef read_struct(Node node, Input *source):
    cdef PyObject *values[MAX_FIELDS]
    cdef Py_ssize_t index, count = 0
    try:
        for part in node.parts:
            value = read(<Node>part, source)
            Py_INCREF(value)
            values[count] = <PyObject *>value
            count += 1
        return PyObject_Vectorcall(node.make, values, count, NULL)
    finally:
        for index in range(count):
            Py_XDECREF(values[index])


cdef read_array(Node node, Input *source):
    cdef Node item = <Node>node.parts[0]
    cdef int64_t count = read_count(source)
    cdef list items
    if not count:
        check_bounds(node, 0)
        return [] if node.make is None else ()
    items = []
    while count:
        for _ in range(count):
            items.append(read(item, source))
        count = read_count(source)
    check_bounds(node, len(items))
    return items if node.make is None else tuple(items)


cdef dict read_map(Node node, Input *source):
    cdef Node item = <Node>node.parts[0]
    cdef int64_t count
    cdef dict items = {}
    while count := read_count(source):
        for _ in range(count):
            key = read_key(source)
            if node.has_key_bounds and not node.least_key <= len(key) <= node.most_key:
                raise Unusual
            items[key] = read(item, source)
    check_bounds(node, len(items))
    return items
