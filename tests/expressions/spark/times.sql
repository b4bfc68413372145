DATE '2024-02-29'
TIMESTAMP '2024-11-03 01:30:00'
cast(ts AS date)
cast(ts AS string)
cast(ts AS timestamp_ntz)
cast(ts AS bigint)
cast(ts AS double)
cast(ntz AS timestamp)
cast(ntz AS string)
cast(ntz AS date)
cast(d AS timestamp)
cast(d AS string)
cast(j AS timestamp)
cast(y AS timestamp)
cast(price AS timestamp)
cast(stamp AS timestamp)
try_cast(stamp AS timestamp)
try_cast(stamp AS timestamp_ntz)
try_cast(stamp AS date)
ts > '2024-03-10'
ts = '2024-11-03 01:30:00'
ts >= d
ts < ntz
ntz >= d
d = '2024-01-31'
d < '2024-02-29 10:00:00'
d IN ('2024-01-31', '2024-2-29')
ts BETWEEN '2024-01-01' AND DATE '2024-03-10'
year(ts)
year(d)
year(stamp)
quarter(d)
month(ts)
day(ts)
dayofmonth(ntz)
dayofweek(d)
weekday(d)
dayofyear(ts)
weekofyear(d)
hour(ts)
hour(ntz)
hour(d)
hour(stamp)
minute(ts)
second(ts)
extract(YEAR FROM ts)
extract(WEEK FROM d)
extract(DOW FROM d)
extract(DOY FROM d)
extract(HOUR FROM ts)
extract(SECOND FROM ts)
date_part('month', ts)
datepart('MINUTE', ntz)
d + 1
d - j
1 + d
d + INTERVAL 1 DAY
d - INTERVAL 2 WEEKS
d + INTERVAL 1 MONTH
d - INTERVAL 1 YEAR
d + INTERVAL 3 HOURS
ts + INTERVAL 1 DAY
ts - INTERVAL '1' DAY
ts + INTERVAL 24 HOURS
ts + INTERVAL 1 HOUR
ts - INTERVAL '90 minutes'
ts + INTERVAL -30 SECONDS
ts - INTERVAL 1 DAY 2 HOURS
ts - INTERVAL 1 DAY + INTERVAL 2 HOURS
ts + INTERVAL 1 MONTH
INTERVAL 1 DAY + ntz
ntz + INTERVAL 1 MONTH
ntz - ts > INTERVAL 1 DAY
ts - TIMESTAMP '2024-03-09 03:00:00' = INTERVAL 24 HOURS
d - DATE '2024-01-01' <= INTERVAL 30 DAYS
d - DATE '2024-01-01' > 30
date_add(d, 1)
date_add(ts, j)
dateadd(d, -1)
date_sub(d, 31)
datediff(d, ts)
date_diff(ts, '2024-01-01')
datediff(HOUR, ts, ntz)
dateadd(DAY, 1, ts)
add_months(d, 1)
add_months(ts, -12)
last_day(d)
make_date(2023, 2, tiny)
timestampadd(HOUR, 24, ts)
timestampadd(MINUTE, j, ts)
timestampadd(WEEK, 1, ntz)
timestampadd(QUARTER, 1, ts)
timestampdiff(SECOND, ts, ntz)
timestampdiff(HOUR, TIMESTAMP '2024-03-09 00:00:00', ts)
timestampdiff(DAY, ts, d)
timestampdiff(MONTH, ts, ntz)
timestampdiff(MONTH, DATE '2024-01-31', d)
timestampdiff(YEAR, ts, d)
date_trunc('year', ts)
date_trunc('QUARTER', ts)
date_trunc('MM', d)
date_trunc('week', ts)
date_trunc('day', ts)
date_trunc('hour', ts)
date_trunc('minute', ntz)
date_trunc('second', ts)
date_trunc('millisecond', ts)
trunc(d, 'month')
trunc(ts, 'YYYY')
trunc(d, 'week')
date_format(ts, 'yyyy-MM-dd HH:mm:ss.SSSSSS')
date_format(ts, "yy/M/d'T'H h hh a SSS")
date_format(d, 'EEEE E EE EEE, MMMM MMM D 100%')
date_format(ntz, 'yyyyMMddHH')
from_unixtime(j)
from_unixtime(i, 'yyyy-MM')
unix_timestamp(ts)
unix_timestamp(d)
unix_timestamp(ntz)
unix_timestamp(stamp)
to_unix_timestamp('05/03/2024', 'dd/MM/yyyy')
unix_seconds(ts)
unix_millis(ts)
unix_micros(ts)
unix_date(d)
timestamp_seconds(i)
timestamp_seconds(y)
timestamp_millis(i)
timestamp_micros(j)
to_date(ts)
to_date(stamp)
to_date('20240305', 'yyyyMMdd')
to_date(20240305, 'yyyyMMdd')
to_date('5 mar 2024', 'd MMM yyyy')
try_to_date(stamp)
try_to_date('31/02/2024', 'dd/MM/yyyy')
to_timestamp(stamp)
to_timestamp(i)
to_timestamp(d)
to_timestamp(ntz)
to_timestamp(stamp, 'yyyy-MM-dd HH:mm:ss')
to_timestamp('03/05/2024 07:08 PM', 'MM/dd/yyyy hh:mm a')
to_timestamp('2024-03-05T01:02:03.5', "yyyy-MM-dd'T'HH:mm:ss.SSS")
to_timestamp('2024-03-05 01:02:03.0045', 'yyyy-MM-dd HH:mm:ss.SSSSSS')
try_to_timestamp(stamp)
try_to_timestamp(stamp, 'yyyy-M-d')
try_to_timestamp('2024-03', 'yyyy-MM')
from_utc_timestamp(ts, 'Asia/Kolkata')
from_utc_timestamp(ts, 'PST')
to_utc_timestamp(ts, 'America/New_York')
year(i)
ts - ntz < INTERVAL -1 DAY
ts - d >= INTERVAL 1 HOUR
timestampdiff(HOUR, TIMESTAMP_NTZ '2024-03-09 00:00:00', ntz)
timestampadd(HOUR, 24, ntz)
timestampadd(DAY, -1, ts)
timestampadd(DAY, 1, d)
unix_seconds(ntz)
unix_micros(d)
unix_millis(stamp)
from_utc_timestamp(ntz, 'Asia/Tokyo')
date_trunc('day', stamp)
date_format(stamp, 'HH')
to_timestamp(ts, 'yyyy')
to_date(i)
try_to_timestamp(i)
try_to_timestamp(y)
make_date(24, 1, 1)
date_add(d, big)
stamp + INTERVAL 1 DAY
extract(HOUR FROM d)
extract(YEAR FROM stamp)
hour(ts) IN (0, 1, 2) AND dayofweek(ts) = 1
INTERVAL 2 HOURS + stamp
stamp - INTERVAL 90 MINUTES
'2024-01-31' + INTERVAL 1 DAY
1 + d
unix_micros(ntz)
extract(DAYOFWEEK FROM ts)
extract(QUARTER FROM ts)
extract(MONTH FROM d)
extract(DAY FROM ts)
extract(MINUTE FROM ntz)
d + INTERVAL '1' DAY
d + INTERVAL '1 day'
ts - INTERVAL 1 DAY 2 HOURS
ts + INTERVAL 1 MIN
ts + INTERVAL 1 D
ts + INTERVAL - 1 HOUR
