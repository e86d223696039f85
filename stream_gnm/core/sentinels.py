"""Codes that loggers write where there was no reading."""

# So usual that a feed's reading is suspect by its value alone.
SENTINELS = (
    *(-999.0, -999.9, -9999.0, -9999.9, -99999.0, 9999.0, 99999.0),
    *(-(2.0**15), 2.0**16 - 1, -(2.0**31), 2.0**31 - 1, 2.0**32 - 1),  # the ends of integer types
)

_RUNS_OF_NINES = {
    float(sign + "9" * digits + decimals)
    for sign in "-+"
    for digits in range(2, 9)
    for decimals in ("", ".9", ".99", ".999", ".9999")
    if sign == "-" or digits > 2
}
_OF_SOME_LOGGERS = (-32767.0, 32767.0, -6999.0, -7999.0, -8888.0, -7777.0)

# With the rarer ones, which only a whole file can tell from readings.
POSSIBLE_SENTINELS = tuple(sorted({*SENTINELS, *_RUNS_OF_NINES, *_OF_SOME_LOGGERS}))
