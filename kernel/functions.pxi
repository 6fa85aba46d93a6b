# The functions of Python's that compiled files call most, in C. They raise where Python's do.

cimport libc.math
from libc.math cimport INFINITY, NAN


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)


cdef inline double sqrt(double number) except? -1:
    if number < 0:
        raise ValueError("math domain error")
    return libc.math.sqrt(number)


cdef inline double log(double number) except? -1:
    if number <= 0:
        raise ValueError("math domain error")
    return libc.math.log(number)


cdef inline double exp(double number) except? -1:
    cdef double power = libc.math.exp(number)
    if power == INFINITY and number != INFINITY:
        raise OverflowError("math range error")
    return power


cdef inline long long whole(double number) except? -1:
    if libc.math.fabs(number) < 9223372036854775808.0:
        return <long long>number
    return _too_large(number)


cdef long long _too_large(object number) except? -1:
    """Python words the error, whether for infinity, NaN or over 64 bits."""
    return int(number)


cdef inline bint is_ascii(object text) except -1:
    if type(text) is str:
        return PyUnicode_IS_ASCII(text) != 0
    return text.isascii()
