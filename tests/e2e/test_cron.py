"""The slots of a schedule, as `timer showschedule` gives them, against those of `cronsim`."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError

from harness import binary

pytestmark = pytest.mark.local("the client alone decides this")

EXPRESSIONS = 30
ROUNDS = 40
DAY = timedelta(days=1)
STEADY_ZONES = ["UTC", "Asia/Kathmandu", "Pacific/Kiritimati", "America/Phoenix"]
# They change the clock at 2:00 or 3:00, at midnight, at 2:45, and by two hours.
CHANGING_ZONES = [
    *("Europe/Paris", "America/New_York", "Australia/Sydney", "America/Santiago"),
    *("America/Havana", "Pacific/Chatham", "Antarctica/Troll"),
]
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]


def show(cron, *flags, status=0, zone="UTC"):
    settings = {"TROUPE_DATA_DIR": "no-node", "TZ": zone}
    return binary.run(["timer", "showschedule", "--cron", cron, *flags], settings, status)


def slots(cron, start, rounds):
    lines = show(cron, "--from", start, "--round", rounds).stdout.splitlines()
    return [line.split()[-1] for line in lines if line.startswith("Invocation")]


class Generator:
    """Spells each field twice: for Troupe, and with the same meaning for cronsim.

    To cronsim `*/2` is a star, `?` is an error, and `5/2` in the last field reaches 7, a Sunday. So
    it is given those as ranges.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)

    def field(self, low, high, names=(), stars=0.3):
        if self.random.random() < stars:
            return self.random.choice("*?"), "*"
        items = [self._item(low, high, names) for _ in range(self.random.choice([1, 1, 2, 3]))]
        return tuple(",".join(spelling) for spelling in zip(*items, strict=True))

    def _item(self, low, high, names):
        ends = sorted(self.random.randint(low, high) for _ in range(2))
        first, last = (self._value(end, names[end - low] if names else None) for end in ends)
        step = self.random.randint(2, high // 2 + 2)
        same = [(text, text) for text in (first, f"{first}-{last}", f"{first}-{last}/{step}")]
        open_ended = [
            (f"*/{step}", f"{low}-{high}/{step}"),
            (f"{first}/{step}", f"{first}-{high}/{step}"),
        ]
        return self.random.choice(same + open_ended)

    def _value(self, number, name):
        spellings = [name, name.upper(), name.title()] if name else []
        return self.random.choice([str(number), f"{number:02}", *spellings])


@cache
def changes_of_the_clock(zone, year):
    """The midnights, in UTC, after which the zone's offset changes within a day."""
    days = [datetime(year, 1, 1, tzinfo=UTC) + number * DAY for number in range(365)]
    return [day for day in days if offset(day, zone) != offset(day + DAY, zone)]


def offset(moment, zone):
    return moment.astimezone(ZoneInfo(zone)).utcoffset()


def compare(fields, zone, start):
    """Returns the slots, on which both agree."""
    ours, theirs = (" ".join(spelling) for spelling in zip(*fields, strict=True))
    cron, expected = f"CRON_TZ={zone} {ours}", []
    with suppress(CronSimError):
        # From inside a repeated hour, cronsim goes back to that hour's first pass.
        later = (s for s in CronSim(theirs, start.astimezone(ZoneInfo(zone))) if s > start)
        expected = list(islice(later, ROUNDS))
    if expected:
        shown = [slot.isoformat() for slot in expected]
        assert slots(cron, start.isoformat(), ROUNDS) == shown, f"'{cron}' from {start}"
    else:
        assert "never" in show(cron, status=1).stderr
    return expected


@pytest.mark.parametrize("with_seconds", [False, True], ids=["five fields", "six fields"])
def test_generated_schedules_have_the_slots_that_cronsim_finds(with_seconds):
    make = Generator(f"calendar {with_seconds}")
    found = 0
    for _ in range(EXPRESSIONS):
        fields = [make.field(0, 59, stars=0.1)] if with_seconds else []
        fields += [make.field(0, 59, stars=0.1), make.field(0, 23, stars=0.1)]
        fields += [make.field(1, 31), make.field(1, 12, MONTHS), make.field(0, 6, WEEKDAYS)]
        start = datetime.fromtimestamp(make.random.randrange(1_700_000_000, 4_000_000_000), UTC)

        found += len(compare(fields, make.random.choice(STEADY_ZONES), start))

    assert found > EXPRESSIONS * ROUNDS / 2


@pytest.mark.extended
@pytest.mark.parametrize("every_hour", [False, True], ids=["some hours", "every hour"])
def test_generated_schedules_pass_a_change_of_the_clock_as_in_cronsim(every_hour):
    make = Generator(f"clock {every_hour}")
    passed = 0
    for _ in range(EXPRESSIONS):
        zone = make.random.choice(CHANGING_ZONES)
        day = make.random.choice(changes_of_the_clock(zone, make.random.randint(2024, 2045)))
        minutes = ",".join(map(str, make.random.sample(range(0, 60, 5), 1 if every_hour else 3)))
        # cronsim has Troupe's rule for some hours only with five fields, and no star in the minute.
        hours = "*" if every_hour else make.random.choice(["0-3", "1,2", "2", "0,23", "0-22/2"])
        start = day - timedelta(seconds=make.random.randrange(12 * 3600))

        found = compare([(text, text) for text in (minutes, hours, "*", "*", "*")], zone, start)

        passed += found[-1].utcoffset() != offset(start, zone)
    assert passed == EXPRESSIONS


FORWARD, BACK = "2030-03-31T01:30:00+01:00", "2030-10-27T01:45:00+02:00"


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("*/20 2,3 * * *", FORWARD, ["03:00:00+02:00", "03:20:00+02:00"]),
        ("15 30 2,4 * * *", FORWARD, ["03:00:00+02:00", "04:30:15+02:00"]),
        ("*/30 2,3 * * *", BACK, ["02:00:00+02:00", "02:30:00+02:00", "03:00:00+01:00"]),
        ("15 30 2,4 * * *", BACK, ["02:30:15+02:00", "04:30:15+01:00"]),
        ("30 0-23 * * *", FORWARD, ["03:30:00+02:00", "04:30:00+02:00"]),
        ("30 0-23 * * *", BACK, ["02:30:00+02:00", "02:30:00+01:00"]),
        ("@every 1h", BACK, ["02:45:00+02:00", "02:45:00+01:00"]),
    ],
)
def test_where_cronsim_has_other_rules_for_the_clock_the_documented_ones_hold(
    cron, start, expected
):
    shown = slots(f"TZ=Europe/Paris {cron}", start, len(expected))

    assert shown == [f"{start[:10]}T{time}" for time in expected]


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("@yearly", "2031-01-01T00:00:00"),
        ("@annually", "2031-01-01T00:00:00"),
        ("@monthly", "2030-06-01T00:00:00"),
        ("@weekly", "2030-05-19T00:00:00"),
        ("@daily", "2030-05-16T00:00:00"),
        ("@midnight", "2030-05-16T00:00:00"),
        ("@hourly", "2030-05-15T11:00:00"),
        ("@every 1h30m", "2030-05-15T11:50:30"),
        ("@every 2900ms", "2030-05-15T10:20:32"),
        ("@every 1ms", "2030-05-15T10:20:31"),
        ("30 20 10 * * *", "2030-05-16T10:20:30"),
        ("0 0 29 2 *", "2032-02-29T00:00:00"),
    ],
)
def test_the_first_slot_after_a_wednesday_morning(cron, expected):
    assert slots(cron, "2030-05-15T10:20:30Z", 1) == [f"{expected}+00:00"]


@pytest.mark.parametrize(
    ("cron", "reason"),
    [
        ("* * * *", "4 fields"),
        ("0 0 0 * * * 2030", "7 fields"),
        # Up to Fission 1.17 this meant half past each hour.
        ("0 30 * * *", "hour '30'"),
        ("0 0 * * 7", "day of week '7'"),
        ("0 0 L * *", "day of month 'L'"),
        ("0 0 * * mon#2", "mon#2"),
        ("5-1 * * * *", "backwards"),
        ("*/0 * * * *", "step"),
        ("1,,2 * * * *", "minute"),
        ("0 0 30 feb *", "never"),
        ("@reboot", "@reboot"),
        ("@every 1d", "1d"),
        ("CRON_TZ=Europe/Atlantis @daily", "Europe/Atlantis"),
        ("CRON_TZ=../zoneinfo/UTC @daily", "time zone"),
        ("CRON_TZ=UTC", "fields"),
    ],
)
def test_a_bad_schedule_is_refused_with_the_reason(cron, reason):
    refused = show(cron, status=1)

    assert reason in refused.stderr
    assert refused.stdout == ""


def test_the_example_of_the_documentation():
    page = (binary.REPOSITORY / "docs" / "triggers.md").read_text()
    cron, start = "CRON_TZ=Europe/Paris 30 2 * * *", "2030-03-30T12:00:00Z"

    lines = show(cron, "--round", 2, "--from", start).stdout.splitlines()

    assert len(lines) == 4
    assert "".join(f"    {line}\n" for line in lines) in page


def test_by_default_it_shows_the_next_slot_in_this_machines_zone_if_no_node_answers():
    before = datetime.now(UTC)

    zone, _, slot = show("@daily", zone="Asia/Tokyo").stdout.splitlines()

    assert zone.split()[-1] == "Asia/Tokyo"
    assert slot.endswith("T00:00:00+09:00")
    assert before < datetime.fromisoformat(slot.split()[-1]) <= datetime.now(UTC) + DAY


@pytest.mark.parametrize(("flag", "value"), [("--from", "tomorrow"), ("--round", "-1")])
def test_a_bad_flag_is_named(flag, value):
    assert flag in show("@daily", f"{flag}={value}", status=1).stderr
