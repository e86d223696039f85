"""Units of time. A bare name counts microseconds, as stamps do; any other says its unit."""

DAYS_A_WEEK, WEEKDAYS_A_WEEK, DAYS_A_YEAR = 7, 5, 365.25

DAY_SECONDS = 86_400
MONTH_SECONDS = 2_629_746  # the mean over the Gregorian cycle

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = DAY_SECONDS * SECOND
WEEK = DAYS_A_WEEK * DAY
MONTH = MONTH_SECONDS * SECOND
YEAR = 12 * MONTH

SECOND_MILLIS = 1000  # as records' timestamps count
MINUTE_MILLIS = 60 * SECOND_MILLIS
DAY_MILLIS = DAY_SECONDS * SECOND_MILLIS
