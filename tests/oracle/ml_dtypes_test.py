"""Checks support/elements.c, against which FP8 and FP4 are tested, with the package that defines those types.

Usage: ml_dtypes_test.py ELEMENTS_LIBRARY
"""

import ctypes
import os
import sys
import unittest

try:
    import ml_dtypes
    import numpy as np
except ImportError as error:
    print(error)
    sys.exit(1 if os.environ.get("GEMM_JIT_TEST_STRICT") else 77)

# By their numbers in gemm_jit_dtype.
TYPES = {
    5: ml_dtypes.float8_e4m3fn,
    6: ml_dtypes.float8_e5m2,
    7: ml_dtypes.float8_e4m3fnuz,
    8: ml_dtypes.float8_e5m2fnuz,
}
E8M0, E2M1 = 12, 13
EVERY_BYTE = np.arange(256, dtype=np.uint8)

elements = ctypes.CDLL(sys.argv.pop(1))
elements.element_read.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_int64]
elements.element_read.restype = ctypes.c_double
elements.element_write.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.c_double]


def written(number, values):
    data = np.zeros(len(values), np.uint8)
    for index, value in enumerate(values):
        elements.element_write(number, data.ctypes.data, index, float(value))
    return data.view(TYPES[number]).astype(np.float32)


class Elements(unittest.TestCase):
    def test_every_byte_decodes_alike(self):
        for number, dtype in TYPES.items():
            ours = [elements.element_read(number, EVERY_BYTE.ctypes.data, byte) for byte in range(256)]
            np.testing.assert_array_equal(ours, EVERY_BYTE.view(dtype).astype(np.float32), str(dtype))

    def test_every_value_and_tie_and_their_neighbours_round_alike(self):
        for number, dtype in TYPES.items():
            values = EVERY_BYTE.view(dtype).astype(np.float32)
            values = np.unique(values[np.isfinite(values)])
            points = np.concatenate([values, (values[1:] + values[:-1]) / 2])
            points = np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])
            np.testing.assert_array_equal(written(number, points), points.astype(dtype).astype(np.float32), str(dtype))

    def test_what_is_too_large_saturates_and_nan_stays(self):
        for number, dtype in TYPES.items():
            largest = float(ml_dtypes.finfo(dtype).max)
            ours = written(number, [2 * largest, -np.inf, np.nan])
            np.testing.assert_array_equal(ours, [largest, -largest, np.nan], str(dtype))

    def test_every_e8m0_decodes_alike(self):
        ours = [elements.element_read(E8M0, EVERY_BYTE.ctypes.data, byte) for byte in range(256)]
        np.testing.assert_array_equal(ours, EVERY_BYTE.view(ml_dtypes.float8_e8m0fnu).astype(np.float64))

    def test_e2m1_decodes_and_rounds_alike(self):
        codes = np.stack([EVERY_BYTE & 15, EVERY_BYTE >> 4], axis=1).flatten()
        ours = [elements.element_read(E2M1, EVERY_BYTE.ctypes.data, index) for index in range(len(codes))]
        np.testing.assert_array_equal(ours, codes.view(ml_dtypes.float4_e2m1fn).astype(np.float32))

        points, pair = np.arange(-8, 8, 0.25, dtype=np.float32), np.zeros(1, np.uint8)
        for index, x in enumerate(np.concatenate([points, np.nextafter(points, 9), np.nextafter(points, -9)])):
            elements.element_write(E2M1, pair.ctypes.data, index % 2, float(x))
            ours = elements.element_read(E2M1, pair.ctypes.data, index % 2)
            self.assertEqual(ours, float(x.astype(ml_dtypes.float4_e2m1fn)), x)


unittest.main()
