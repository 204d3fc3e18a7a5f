"""Cron in every time zone, against the standard library's own reading of the zone files."""

import itertools
import os
import zoneinfo
from datetime import UTC, datetime

import pytest

from teaqueue.core.cron import next_firing
from teaqueue.errors import Refused
from tests.support.folder import LONG

HOUR, DAY = 3600, 86400
STEP = 900  # Every offset of these years is a whole number of quarter hours.
YEARS = range(2005, 2037) if LONG else [2027]
# The schedule, the hours and minutes that it means, and whether that is a fixed time.
SCHEDULES = [
    ("0 9 * * *", [9], [0], True),
    ("@daily", [0], [0], True),
    ("30 0-3,23 * * *", [0, 1, 2, 3, 23], [30], True),
    ("0 15 1,2 * * *", [1, 2], [15], True),
    ("0 * * * *", range(24), [0], False),
    ("0 */30 1-2 * * *", [1, 2], [0, 30], False),
]


def system_zones():
    """Those in the system's files, which the C library reads too. Python's tzdata package may have others."""
    files = [
        os.path.join(folder, name) for folder in zoneinfo.TZPATH for name in zoneinfo.available_timezones()
    ]
    return sorted(filter(os.path.isfile, files))


def firings(schedule, start, end):
    found = [start]
    while found[-1] <= end:
        found.append(next_firing(schedule, found[-1]))
    return found[1:-1]


def expected(walls, hours, minutes, is_fixed):
    """Watch the clock, as cron does. `walls` has each moment, and what the clock shows then."""

    def matches(wall):
        return wall % DAY // HOUR in hours and wall % HOUR // 60 in minutes

    latest = walls[0][1]
    for moment, wall in walls[1:]:
        if any(map(matches, range(latest + STEP, wall + 1, STEP))) if is_fixed else matches(wall):
            yield moment
        latest = max(latest, wall)


def test_every_zone_around_each_change_of_its_clocks(time_zone):
    paths, seen, changes = system_zones(), set(), 0
    assert len(paths) > 400
    for path, year in itertools.product(paths, YEARS):
        with open(path, "rb") as file:
            zone = zoneinfo.ZoneInfo.from_file(file)

        def offset(moment, zone=zone):
            return int(datetime.fromtimestamp(moment, zone).utcoffset().total_seconds())

        time_zone(path)
        first = int(datetime(year, 1, 1, tzinfo=UTC).timestamp())
        days = [day for day in range(first, first + 365 * DAY, DAY) if offset(day) != offset(day + DAY)]
        changes += len(days)
        for day in [first + 14 * DAY, first + 195 * DAY, *days]:
            walls = tuple(
                (moment, moment + offset(moment)) for moment in range(day - DAY, day + 2 * DAY, STEP)
            )
            # Many zones are alike. Each gets the first schedule, and each kind gets all.
            for schedule, *meaning in SCHEDULES[: 1 if walls in seen else None]:
                found = firings(schedule, walls[0][0], walls[-1][0])
                assert found == list(expected(walls, *meaning)), (path, schedule)
            seen.add(walls)
    assert changes > 200


@pytest.mark.parametrize(
    ("zone", "schedule", "after", "firing"),
    [
        ("Europe/Dublin", "0 9 * * *", "2027-01-15T00:00Z", "2027-01-15T09:00Z"),
        ("Europe/Dublin", "0 9 * * *", "2027-07-15T00:00Z", "2027-07-15T08:00Z"),
        ("Europe/Dublin", "0 9 1 7 *", "2027-01-15T00:00Z", "2027-07-01T08:00Z"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "30 30 2 * * *", "2027-03-27T12:00Z", "2027-03-28T01:00Z"),
        ("Europe/Berlin", "30 30 2 * * *", "2027-10-31T00:30:30Z", "2027-11-01T01:30:30Z"),
        ("Europe/Berlin", "30 2 * * *", "2027-10-31T01:10Z", "2027-11-01T01:30Z"),
        ("Europe/Berlin", "* 2 31 10 *", "2027-10-31T00:59:30Z", "2027-10-31T01:00Z"),
        ("Europe/Berlin", "* * * * * *", "2027-10-31T00:59:59.5Z", "2027-10-31T01:00Z"),
        ("Pacific/Apia", "0 9 30 12 *", "2011-12-01T00:00Z", "2011-12-30T10:00Z"),  # That day never was.
    ],
)
def test_known_firings(time_zone, zone, schedule, after, firing):
    time_zone(zone)
    found = next_firing(schedule, datetime.fromisoformat(after).timestamp())
    assert datetime.fromtimestamp(found, UTC) == datetime.fromisoformat(firing)


@pytest.mark.parametrize("schedule", ["", "0 9", "61 * * * *", "0 0 31 2 *", "@reboot", "* * * * * * *"])
def test_what_is_no_schedule_is_refused(schedule):
    with pytest.raises(Refused, match="is not a schedule"):
        next_firing(schedule, 1e9)
