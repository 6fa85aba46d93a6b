# Every byte is written through `room`, which is the one check against the end of the buffer.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc

cdef extern from *:
    """
    #include <structmember.h>

    /* Where objects of a type keep an attribute, as a Struct does its fields; or else 0. */
    static Py_ssize_t slot_offset(PyObject *holder, PyObject *descriptor) {
        PyTypeObject *type = (PyTypeObject *)holder;
        if (type->tp_getattro != PyObject_GenericGetAttr
            || !Py_IS_TYPE(descriptor, &PyMemberDescr_Type)
            || !PyType_IsSubtype(type, PyDescr_TYPE(descriptor)))
            return 0;
        PyMemberDef *member = ((PyMemberDescrObject *)descriptor)->d_member;
        return member->type == T_OBJECT_EX ? member->offset : 0;
    }
    """
    Py_ssize_t slot_offset(object holder, object descriptor)

cdef enum:
    STACK_BYTES = 4096
    MAX_LONG_BYTES = 10

cdef struct Output:
    uint8_t *start
    Py_ssize_t length, capacity


cdef class Writer:
    cdef Node root
    cdef object original

    def __cinit__(self, schema, date_fields, original):
        self.root, self.original = Node(schema, date_fields), original

    cpdef bytes write(self, record, bytes header):
        cdef uint8_t on_stack[STACK_BYTES]
        cdef Output out = Output(&on_stack[0], 0, STACK_BYTES)
        try:
            put(&out, <const char *>header, len(header))
            write(self.root, record, &out)
            return PyBytes_FromStringAndSize(<char *>out.start, out.length)
        except Exception:
            pass
        finally:
            release(&out)
        return self.original(record, header)


cdef inline uint8_t *room(Output *out, Py_ssize_t count) except NULL:
    if out.length + count >= out.capacity:
        grow(out, 2 * (out.length + count))
    return out.start + out.length


cdef int grow(Output *out, Py_ssize_t capacity) except -1:
    cdef void *grown = PyMem_Malloc(capacity)
    if grown == NULL:
        raise MemoryError
    memcpy(grown, out.start, out.length)
    release(out)
    out.start, out.capacity = <uint8_t *>grown, capacity
    return 0


cdef inline void release(Output *out) noexcept:
    if out.capacity > STACK_BYTES:
        PyMem_Free(out.start)


cdef inline int put(Output *out, const void *source, Py_ssize_t count) except -1:
    memcpy(room(out, count), source, count)
    out.length += count
    return 0


cdef inline int put_long(Output *out, int64_t value) except -1:
    cdef uint64_t zigzag = <uint64_t>value << 1 ^ <uint64_t>(value >> 63)
    cdef uint8_t *at = room(out, MAX_LONG_BYTES)
    while zigzag > 0x7F:
        at[0], zigzag = zigzag & 0x7F | 0x80, zigzag >> 7
        at += 1
    at[0] = zigzag
    out.length = at + 1 - out.start
    return 0


cdef inline int put_text(Output *out, text) except -1:
    cdef Py_ssize_t length
    cdef const char *start = PyUnicode_AsUTF8AndSize(text, &length)
    put_long(out, length)
    return put(out, start, length)


cdef inline Sort sort_of(value) except *:
    kind = type(value)
    if kind is str:
        return STRING
    if kind is int:
        return LONG
    if kind is float:
        return DOUBLE
    if kind is bool:
        return BOOLEAN
    if kind is tuple or kind is list:
        return ARRAY
    if kind is dict:
        return MAP
    raise Unusual


cdef Node put_branch(Node union, value, Output *out):
    cdef Py_ssize_t number
    if union.is_optional:
        number = value is not None
    else:
        sort, number = sort_of(value), 0
        while (<Node>union.parts[number]).sort != sort:
            number += 1
    put_long(out, number)
    return <Node>union.parts[number]


cdef inline field_of(record, Node field):
    """As `getattr`, which would be most of the cost of a record whose fields are mostly None."""
    cdef PyObject *value = NULL
    if type(record) is not field.holder:
        holder = type(record)
        field.slot, field.holder = slot_offset(holder, getattr(holder, field.name, None)), holder
    elif field.slot:
        value = (<PyObject **>(<char *><PyObject *>record + field.slot))[0]
    return getattr(record, field.name) if value == NULL else <object>value


cdef int write(Node node, value, Output *out) except -1:
    cdef double real
    cdef Node part
    if node.sort == UNION:
        node = put_branch(node, value, out)
    if node.sort == STRING and type(value) is str:
        put_text(out, value)
    elif node.sort == DOUBLE and (type(value) is float or type(value) is int):
        real = value if type(value) is float else <int64_t>value
        put(out, &real, sizeof(double))
    elif node.sort == LONG and type(value) is int:
        if node.is_32_bits and not INT32_MIN <= <int64_t>value <= INT32_MAX:
            raise Unusual
        put_long(out, value)
    elif node.sort == BOOLEAN and type(value) is bool:
        put(out, <const char *>b"\1" if value else <const char *>b"\0", 1)
    elif node.sort == RECORD:
        for part in node.parts:
            field = field_of(value, part)
            if field is None and part.is_optional:
                put_long(out, 0)
            elif part.is_date:
                write(part, field.isoformat(), out)
            elif part.sort == STRING and type(field) is str:
                put_text(out, field)
            else:
                write(part, field, out)
    elif node.sort == ARRAY and (type(value) is tuple or type(value) is list):
        if len(value):
            put_long(out, len(value))
            for item in value:
                write(<Node>node.parts[0], item, out)
        put_long(out, 0)
    elif node.sort == MAP and type(value) is dict:
        if len(<dict>value):
            put_long(out, len(<dict>value))
            for key, item in (<dict>value).items():
                put_text(out, key)
                write(<Node>node.parts[0], item, out)
        put_long(out, 0)
    elif node.sort != NOTHING:
        raise Unusual
    return 0
