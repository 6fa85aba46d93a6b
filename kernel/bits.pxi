# Twins for matcher/index/bits.py, and sets of tickets as arrays of words.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cython cimport final
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    #if PY_BIG_ENDIAN
    #error "the kernel reads bit matrices as little-endian words"
    #endif
    """
    int leading_zeros "__builtin_clzll" (uint64_t)

cdef object numpy
import numpy


cdef inline uint64_t word_at(const uint8_t *row, Py_ssize_t width, Py_ssize_t index) noexcept:
    """A row of `width` bytes need not end on a whole word."""
    cdef uint64_t word = 0
    if 8 * index + 8 <= width:
        memcpy(&word, row + 8 * index, 8)
    else:
        memcpy(&word, row + 8 * index, width - 8 * index)
    return word


cdef inline void swap_corners(uint64_t *block, int step, uint64_t mask) noexcept:
    cdef uint64_t change
    cdef int start = 0, row
    while start < 64:
        for row in range(start, start + step):
            change = (block[row] >> step ^ block[row + step]) & mask
            block[row + step] ^= change
            block[row] ^= change << step
        start += 2 * step


cdef void flip(uint64_t *block) noexcept:
    """Transposes 64 by 64 bits."""
    swap_corners(block, 32, 0x00000000FFFFFFFFULL)
    swap_corners(block, 16, 0x0000FFFF0000FFFFULL)
    swap_corners(block, 8, 0x00FF00FF00FF00FFULL)
    swap_corners(block, 4, 0x0F0F0F0F0F0F0F0FULL)
    swap_corners(block, 2, 0x3333333333333333ULL)
    swap_corners(block, 1, 0x5555555555555555ULL)


@final
cdef class Matrix:
    """A view of a packed NumPy matrix."""

    cdef Py_buffer view
    cdef uint8_t *cells
    cdef Py_ssize_t rows, width

    def __cinit__(self, packed):
        PyObject_GetBuffer(packed, &self.view, PyBUF_C_CONTIGUOUS)
        if self.view.ndim != 2 or self.view.itemsize != 1:
            raise TypeError("expected a matrix of bytes")
        self.cells = <uint8_t *>self.view.buf
        self.rows, self.width = self.view.shape[0], self.view.shape[1]

    cdef inline uint8_t *row(self, Py_ssize_t number) noexcept:
        return self.cells + number * self.width

    def __dealloc__(self):
        PyBuffer_Release(&self.view)


def transpose(packed, Py_ssize_t columns):
    cdef Matrix source = Matrix(packed if packed.flags.c_contiguous else packed.copy())
    if columns > 8 * source.width:
        raise ValueError("the matrix has fewer columns")
    flipped = numpy.empty((columns, (source.rows + 7) // 8), "u1")
    cdef Matrix target = Matrix(flipped)
    cdef uint64_t block[64]
    cdef uint8_t *into
    cdef Py_ssize_t band, down, across, line, height, bytes_left
    cdef Py_ssize_t blocks_down = (source.rows + 63) // 64
    # Eight blocks, one below the other, fill whole cache lines of the target.
    for band in range(0, blocks_down, 8):
        for across in range((columns + 63) // 64):
            for down in range(band, min(band + 8, blocks_down)):
                height = min(source.rows - 64 * down, 64)
                for line in range(height):
                    block[line] = word_at(source.row(64 * down + line), source.width, across)
                for line in range(height, 64):
                    block[line] = 0
                flip(block)
                into, bytes_left = target.row(64 * across) + 8 * down, target.width - 8 * down
                for line in range(min(columns - 64 * across, 64)):
                    if bytes_left >= 8:
                        memcpy(into + line * target.width, &block[line], 8)
                    else:
                        memcpy(into + line * target.width, &block[line], bytes_left)
    return flipped


@final
cdef class Bits:
    """A set of positions. Words from `top` on count as empty."""

    cdef bytearray store
    cdef uint64_t *words
    cdef Py_ssize_t length, top

    def __cinit__(self, Py_ssize_t positions, bitset=0):
        self.length = (positions + 63) // 64
        self.store = bytearray(8 * self.length)
        self.words = <uint64_t *><char *>self.store
        if bitset:
            self.load(bitset)

    cdef load(self, bitset):
        cdef bytes packed = bitset.to_bytes(8 * self.length, "little")
        memcpy(self.words, <char *>packed, 8 * self.length)
        self.top = self.length
        self.trim()

    cdef to_int(self):
        return int.from_bytes((<char *>self.words)[:8 * self.top], "little")

    cdef inline void trim(self) noexcept:
        while self.top and not self.words[self.top - 1]:
            self.top -= 1

    cdef inline void discard(self, Py_ssize_t position) noexcept:
        self.words[position >> 6] &= ~(<uint64_t>1 << (position & 63))

    cdef void become_both(self, Bits a, Bits b) noexcept:
        cdef Py_ssize_t index
        cdef uint64_t *words = self.words
        self.top = min(a.top, b.top)
        for index in range(self.top):
            words[index] = a.words[index] & b.words[index]

    cdef void keep_row(self, const uint8_t *row, Py_ssize_t width) noexcept:
        cdef Py_ssize_t index
        cdef uint64_t *words = self.words
        for index in range(self.top):
            words[index] &= word_at(row, width, index)

    cdef Py_ssize_t highest_in(self, Bits other) noexcept:
        """-1 if the two have nothing in common."""
        cdef Py_ssize_t index
        cdef uint64_t word
        for index in reversed(range(min(self.top, other.top))):
            word = self.words[index] & other.words[index]
            if word:
                return 64 * index + 63 - leading_zeros(word)
        return -1
