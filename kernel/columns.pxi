# Twins for matcher/index/columns.py and table.py.

from libc.stdint cimport int32_t

cdef object table
from evenmatch.matcher.index import table
cdef Py_ssize_t EXACT_FLOAT_DIGITS = table.EXACT_FLOAT_DIGITS


def numbered(list values):
    cdef Py_ssize_t index
    cdef dict numbering = {}
    cdef bytearray store = bytearray(sizeof(int32_t) * len(values))
    cdef int32_t *codes = <int32_t *><char *>store
    cdef object number = 0, unused = 0
    last = numbering
    for index in range(len(values)):
        fetch_item(values, index + FAR, 1)
        value = values[index]
        if value is not last:
            number, last = numbering.setdefault(value, unused), value
            if number is unused:
                unused = len(numbering)
        codes[index] = number
    return numbering, numpy.frombuffer(store, "i4")


def property_values(list kinds, name):
    cdef Py_ssize_t index
    cdef list values = []
    for index in range(len(kinds)):
        if index + NEAR < len(kinds):
            fetch(<void *>(<Kind?>kinds[index + NEAR]).properties, 1)
            fetch_dict((<Kind?>kinds[index + CLOSE]).properties)
        values.append((<dict?>kind_at(kinds, index).properties).get(name))
    return values


def slot_values(list literals, Py_ssize_t slot):
    cdef Py_ssize_t index
    cdef list values = []
    for index in range(len(literals)):
        fetch_item(literals, index + FAR, 1)
        if index + NEAR < len(literals):
            fetch(PyTuple_GetItem(literals[index + NEAR], slot), 1)
        values.append((<tuple?>literals[index])[slot])
    return values


def rows_and_literals(list kinds):
    cdef Py_ssize_t index
    cdef dict groups = {}
    cdef list rows = None, literals = None
    cdef Kind kind
    shape = None
    for index in range(len(kinds)):
        if index + NEAR < len(kinds):
            fetch(<void *>(<Kind?>kinds[index + NEAR]).literals, 1)
        kind = kind_at(kinds, index)
        if kind.shape is not shape:
            shape = kind.shape
            rows, literals = groups.get(shape) or groups.setdefault(shape, ([], []))
        rows.append(index)
        literals.append(kind.literals)
    return groups


def numbers(list literals):
    cdef list found = []
    cdef Py_ssize_t index, length
    cdef const char *text
    cdef double number
    for index in range(len(literals)):
        fetch_item(literals, index + FAR, 1)
        text = PyUnicode_AsUTF8AndSize(literals[index], &length)
        if length > EXACT_FLOAT_DIGITS or not read_decimal(text, length, &number):
            return table._numbers.__wrapped__(literals)
        found.append(number)
    return found


cdef bint read_decimal(const char *text, Py_ssize_t length, double *number) noexcept:
    """15 digits and a power of ten are exact as doubles, so their quotient is rounded once."""
    cdef double digits = 0, scale = 1
    cdef bint is_negative = length and text[0] == b"-", has_point = False, has_digit = False
    cdef Py_ssize_t at
    for at in range(is_negative, length):
        if text[at] == b"." and not has_point:
            has_point = True
        elif b"0" <= text[at] <= b"9":
            digits, has_digit = 10 * digits + (text[at] - 48), True
            scale *= 10 if has_point else 1
        else:
            return False
    number[0] = (-digits if is_negative else digits) / scale
    return has_digit
