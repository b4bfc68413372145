-- Literals and names
7 / 2
1.0
0.05
.5
1e3
2147483648
-2147483648
9223372036854775808
1.5D
1.5F
10L
10S + 10Y
1.50BD
"double quoted"
'it\'s'
'tab\there \d \u00e9'
r'\d+\n'
I + 0
`odd ``name``` * 2
address.city || '!'
Address['zip'] + 1
(address).City
-- Arithmetic
i + j
i - j
i * j
i / j
i % j
i div j
big div j
-i
- - j
+j
tiny + tiny
tiny + 1
tiny * 2Y
big + 1
big * 2
big / 3
big % 10
x + y
x * y
x / y
x % y
y % 0.25D
-x
f + 1
f * f
f / 3
f + x
f + 0.5
i + f
i + NULL
NULL / 0
1 + 2 * 3 - 4 % 3
i / 0
digits + 1
digits * 1.5
digits / 2
-digits
flag + 1
j & 6
big | 1
j & 2 = 2
-- Decimals
price + 1
price - 0.005
price * 1.1
price * price
price * i
price / 3
price / j
price / 0.07
1 / price
big / 100.0
j / 3.0
1.0 / 3
2.0 / 3.0
price % 7
price % 0.3
price + x
price + big
-price
wei + 1
wei + price
wei * 2
wei * 1.1
wei / 3
wei / wei
least(price, 1000) / wei
j * 100.0 / 7
price + NULL
-- Comparisons
i = j
i == 7
i <> 7
i != 7
i <=> j
j IS DISTINCT FROM 0
j IS NOT DISTINCT FROM NULL
big = 9007199254740992
big = 9007199254740992D
big > 9007199254740992.5
x > 1e300
x = x
x = 0
x >= y
f = 0.1
f = 0.1F
f = 16777217
y = 1.005
y > 0.5
price = 19.99
price > 100
price < big
wei > 1
wei = price
wei < big
s < 'a'
s = 'hello world'
s >= "Straße"
digits = 12
digits > 1.2
i = '7'
x > '2.6'
price = '19.99'
flag = 'yes'
flag = true
flag = 1
flag > false
raw = 'abc'
raw > raw
d = 20240131
i BETWEEN -7 AND 7
i NOT BETWEEN j AND 7.5
s BETWEEN 'A' AND 'Z'
i IN (7, 25)
i IN (7, NULL)
i NOT IN (7, NULL)
i IN (7.0, 25.5)
j IN ('2', '0')
x IN (0, 2.675, double('NaN'))
s IN ('', 'a,b,,c')
digits IN (12, -7)
i IS NULL
tags IS NOT NULL
address IS NULL
flag IS TRUE
flag IS NOT TRUE
flag IS FALSE
i = j IS NULL
-- Logic
flag AND i > 0
flag OR i > 0
NOT flag
!flag
NOT i = 7
flag OR i > 0 AND j > 0
flag AND NULL
j <> 0 AND 10 / j > 1
j = 0 OR 10 / j > 1
size(tags) > 1 AND tags[1] = 'b'
digits RLIKE '^\\d+$' AND int(digits) > 5
i AND flag
CASE WHEN i > 0 THEN 'up' WHEN i < 0 THEN 'down' END
CASE WHEN j = 0 THEN NULL ELSE 10 / j END
CASE j WHEN 2 THEN 1 WHEN 0 THEN 2.5 ELSE big END
CASE WHEN flag THEN 1.0 ELSE 0.0 END
CASE WHEN flag THEN price ELSE 0 END
CASE WHEN flag THEN f ELSE 0 END
CASE WHEN flag THEN d ELSE ts END
CASE WHEN flag THEN '1' ELSE 2 END
CASE WHEN flag THEN tags END
CASE WHEN i THEN 1 END
if(flag, i, y)
if(j = 0, 0, 6 div j)
coalesce(j, i, 0)
coalesce(s, 'none')
coalesce(price, 0)
coalesce(wei, big)
coalesce(j, 1 / j)
coalesce(flag, false)
nvl(j, -1)
ifnull(x, 0)
nvl2(j, 'known', 'unknown')
nullif(j, 0)
nullif(x, 0)
nullif(s, '')
nullif(price, 0)
10 / nullif(j, 0)
nullifzero(j)
zeroifnull(y)
isnull(s)
isnotnull(tags)
greatest(i, j)
greatest(x, y, 1)
least(x, y)
least(price, 1)
least(s, 'b')
greatest(d, ts)
greatest(i, '1')
1 / 3 * 3
i div 2 * 2
big div -1
i % -1
-tiny
10L * 1.5
100L / price
price BETWEEN 0 AND 100
price IN (0, 100)
coalesce(1, 2.5)
coalesce(NULL, NULL)
NULL
NULL = NULL
NULL IS NULL
NOT NULL
if(NULL, 1, 2)
1e-3 * j
0.1 + 0.2 = 0.3
0.1D + 0.2D = 0.3D
y * 100 > 100.5
f > 1
f = j
f IN (0.1, 0)
coalesce(f, 1)
coalesce(f, tiny)
digits IN ('12', 1.5)
digits BETWEEN 1 AND 20
coalesce(digits, d)
coalesce(s, flag)
j + 1 || 'a'
i > 0 = flag
i NOT IN (0) AND NOT s LIKE 'H%'
CASE s WHEN '' THEN 0 END
/* why */ i -- and a tail
-128Y
128Y
1.5L
-9223372036854775808L
.5f
1e2D
1e39F
12BD / 5
-1.50BD * price
CAST(10 AS BIGINT) * 1.5
10::bigint * 1.5
1.5F + 1
0.1F + 0D
i < 100 AND i > -100 AND i * 1000 > 5
abs(y) > 1000 OR i > 100 OR i < -100 OR i + i > 5
x < 1e9 AND cast(x AS int) > 0
x < 1e9 AND NOT cast(x AS decimal(12, 2)) > 0
coalesce(j, i * i)
if(i > 100, 0, i + 1)
i * 0
i - i
x = x
x * 0 = 0
x IN (double('NaN'), 0)
j NOT IN (2, NULL)
NOT flag IS NULL
NOT i = 7
i = 7 IS NULL
i > 0 = flag
i BETWEEN 0 AND 10 = flag
flag = i > 0
- j * j % 3
j - - j
j div 2 * 2
2 * j div 2
j & 1 = 0
j | 1 + 2
! flag
i == 7
i IN 7
i IS UNKNOWN
flag IS NOT UNKNOWN
flag && flag
i // 2
i ** 2
i < = 7
CASE WHEN flag 1 END
CASE WHEN flag THEN 1 ELSE 2
tags[0
i > 0 AND
1 = 1 = true
- 2147483648
+ digits
+ s
i = ANY (nums)
abs(DISTINCT j)
max(j => 1)
