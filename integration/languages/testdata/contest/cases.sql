CREATE TABLE input(first INTEGER, second INTEGER);
.separator " "
.import /dev/stdin input
CREATE TABLE task AS SELECT first AS which, second AS n FROM input WHERE rowid = 1;
CREATE VIEW counter AS WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c, task WHERE i < n OR which = 5) SELECT i FROM c;
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE kept(value);
INSERT INTO kept SELECT CASE which WHEN 3 THEN zeroblob(100) ELSE zeroblob(8000000) END FROM task CROSS JOIN counter WHERE which IN (3, 6);
SELECT CASE which
  WHEN 1 THEN (SELECT sum(first) FROM input WHERE rowid > 1)
  WHEN 3 THEN (SELECT count(*) FROM kept)
  WHEN 4 THEN json('on purpose')
  ELSE (SELECT max(i) FROM counter)
END FROM task WHERE which <> 7;
SELECT hex(zeroblob(20 * n)) FROM task CROSS JOIN counter WHERE which = 7;
