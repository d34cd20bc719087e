# prints: held, then expired
import sqlite3
import time

db = sqlite3.connect("leases.db")
db.execute("create table if not exists leases(id primary key, ends)")
lease = db.execute("insert into leases values(random(), julianday('now') + 0.7 / 86400)").lastrowid


def state():
    query = "select iif(ends > julianday('now'), 'held', 'expired') from leases where rowid = ?"
    return db.execute(query, [lease]).fetchone()[0]


first = state()
time.sleep(0.8)
print(f"{first}, then {state()}")
