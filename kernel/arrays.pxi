# arrays.py, as C arrays. `array.at[n]` becomes `array.cells[n]`, or in a checked
# build `array.checked_cell(n)[0]`.

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Calloc, PyMem_Free


@cython.final
cdef class Floats:
    cdef double* cells
    cdef Py_ssize_t length

    def __init__(self, Py_ssize_t length):
        self.allocate(length)

    cdef int allocate(self, Py_ssize_t length) except -1:
        self.length = max(length, 0)
        self.cells = <double*>PyMem_Calloc(self.length, sizeof(double))
        if self.cells == NULL:
            raise MemoryError
        return 0

    def __dealloc__(self):
        PyMem_Free(self.cells)

    cdef double* checked_cell(self, Py_ssize_t index) except NULL:
        _check_index(index, self.length)
        return self.cells + index


@cython.final
cdef class Ints:
    cdef long long* cells
    cdef Py_ssize_t length

    def __init__(self, Py_ssize_t length):
        self.allocate(length)

    cdef int allocate(self, Py_ssize_t length) except -1:
        self.length = max(length, 0)
        self.cells = <long long*>PyMem_Calloc(self.length, sizeof(long long))
        if self.cells == NULL:
            raise MemoryError
        return 0

    def __dealloc__(self):
        PyMem_Free(self.cells)

    cdef long long* checked_cell(self, Py_ssize_t index) except NULL:
        _check_index(index, self.length)
        return self.cells + index


cdef int _check_index(Py_ssize_t index, Py_ssize_t length) except -1:
    # A list would count a negative index from its end, and a C array does not.
    if not 0 <= index < length:
        raise IndexError(f"index {index} is outside an array of {length}")
    return 0


cdef inline Floats _new_Floats(Py_ssize_t length):
    cdef Floats array = Floats.__new__(Floats)
    array.allocate(length)
    return array


cdef inline Ints _new_Ints(Py_ssize_t length):
    cdef Ints array = Ints.__new__(Ints)
    array.allocate(length)
    return array


cdef bytes pack_floats(Floats array, Py_ssize_t start, Py_ssize_t count, Py_ssize_t width):
    cdef Py_ssize_t n
    if not 0 <= start <= start + count <= array.length:
        raise IndexError("the numbers reach outside the array")
    if width != 4:
        return PyBytes_FromStringAndSize(<char*>(array.cells + start), 8 * count)
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, 4 * count)
    cdef float* singles = <float*>PyBytes_AS_STRING(packed)
    for n in range(count):
        singles[n] = <float>array.cells[start + n]
    return packed


cdef int unpack_floats(Floats array, Py_ssize_t start, bytes packed, Py_ssize_t width) except -1:
    cdef Py_ssize_t n, size = 4 if width == 4 else 8, count = len(packed) // size
    if count * size != len(packed) or not 0 <= start <= array.length - count:
        raise IndexError("the numbers reach outside the array")
    cdef char* numbers = PyBytes_AS_STRING(packed)
    if width == 4:
        for n in range(count):
            array.cells[start + n] = (<float*>numbers)[n]
    else:
        for n in range(count):
            array.cells[start + n] = (<double*>numbers)[n]
    return 0
