# arrays.py, as C arrays. `array.at[n]` becomes `array.cells[n]`, or in a checked
# build `array.checked_cell(n)[0]`.

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport PyObject, PyTypeObject


cdef extern from "Python.h":
    void* PyObject_Calloc(size_t count, size_t size)
    void PyObject_Free(void* block)
    object PyObject_Init(void* block, PyTypeObject* kind)


@cython.final
cdef class Floats:
    cdef double* cells
    cdef Py_ssize_t length
    cdef void* apart  # the cells, unless they lie in the same block as the array

    def __init__(self, Py_ssize_t length):
        self.length = max(length, 0)
        self.apart = _zeroed(0, self.length)
        self.cells = <double*>self.apart

    def __dealloc__(self):
        PyObject_Free(self.apart)

    cdef double* checked_cell(self, Py_ssize_t index) except NULL:
        _check_index(index, self.length)
        return self.cells + index


@cython.final
cdef class Ints:
    cdef long long* cells
    cdef Py_ssize_t length
    cdef void* apart  # the cells, unless they lie in the same block as the array

    def __init__(self, Py_ssize_t length):
        self.length = max(length, 0)
        self.apart = _zeroed(0, self.length)
        self.cells = <long long*>self.apart

    def __dealloc__(self):
        PyObject_Free(self.apart)

    cdef long long* checked_cell(self, Py_ssize_t index) except NULL:
        _check_index(index, self.length)
        return self.cells + index


cdef int _check_index(Py_ssize_t index, Py_ssize_t length) except -1:
    # A list would count a negative index from its end, and a C array does not.
    if not 0 <= index < length:
        raise IndexError(f"index {index} is outside an array of {length}")
    return 0


cdef void* _zeroed(Py_ssize_t header_bytes, Py_ssize_t length) except NULL:
    """A cell of either type is 8 bytes."""
    cdef void* block = PyObject_Calloc(1, header_bytes + 8 * length) if length < 1LL << 56 else NULL
    if block == NULL:
        raise MemoryError
    return block


cdef inline object _with_cells(PyTypeObject* kind, Py_ssize_t length):
    """An array and its cells in one block, which is half the work to make and to reach."""
    return PyObject_Init(_zeroed(kind.tp_basicsize, max(length, 0)), kind)


cdef inline char* _cells_of(object array) noexcept:
    return <char*><PyObject*>array + (<PyObject*>array).ob_type.tp_basicsize


cdef Floats _new_Floats(Py_ssize_t length):
    cdef Floats array = <Floats>_with_cells(<PyTypeObject*>Floats, length)
    array.length, array.cells = max(length, 0), <double*>_cells_of(array)
    return array


cdef Ints _new_Ints(Py_ssize_t length):
    cdef Ints array = <Ints>_with_cells(<PyTypeObject*>Ints, length)
    array.length, array.cells = max(length, 0), <long long*>_cells_of(array)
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
