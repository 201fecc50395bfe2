-- A store of schema version 1, whose process exited in the middle of a write.
PRAGMA application_id = 1382303347;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE call_index (
    field   TEXT    NOT NULL,
    value   TEXT    NOT NULL,
    started INTEGER NOT NULL,
    call    INTEGER NOT NULL,
    PRIMARY KEY (field, value, started, call)
) STRICT, WITHOUT ROWID;
INSERT INTO "call_index" VALUES('actor','alice',1798911602669315,1);
INSERT INTO "call_index" VALUES('actor','alice',1798911602678763,2);
INSERT INTO "call_index" VALUES('actor','alice',1798911602681621,3);
INSERT INTO "call_index" VALUES('actor','alice',1798911602697610,4);
INSERT INTO "call_index" VALUES('actor','alice',1798911602698945,5);
INSERT INTO "call_index" VALUES('argument','cents=100',1798911602669315,1);
INSERT INTO "call_index" VALUES('argument','cents=100',1798911602681621,3);
INSERT INTO "call_index" VALUES('argument','cents=100',1798911602698945,5);
INSERT INTO "call_index" VALUES('argument','id=2',1798911602697610,4);
INSERT INTO "call_index" VALUES('argument','id=2',1798911602698945,5);
INSERT INTO "call_index" VALUES('argument','id=4471',1798911602669315,1);
INSERT INTO "call_index" VALUES('argument','id=4471',1798911602678763,2);
INSERT INTO "call_index" VALUES('argument','id=4471',1798911602681621,3);
INSERT INTO "call_index" VALUES('id','1a2d77cafeddfff92338ba4000000001',1798911602669315,1);
INSERT INTO "call_index" VALUES('id','1a2d77cafeddfff92338ba4000000003',1798911602678763,2);
INSERT INTO "call_index" VALUES('id','1a2d77cafeddfff92338ba4000000004',1798911602681621,3);
INSERT INTO "call_index" VALUES('id','1a2d77cafeddfff92338ba4000000005',1798911602697610,4);
INSERT INTO "call_index" VALUES('id','1a2d77cafeddfff92338ba4000000006',1798911602698945,5);
INSERT INTO "call_index" VALUES('resource','account:2',1798911602697610,4);
INSERT INTO "call_index" VALUES('resource','account:2',1798911602698945,5);
INSERT INTO "call_index" VALUES('resource','account:4471',1798911602669315,1);
INSERT INTO "call_index" VALUES('resource','account:4471',1798911602678763,2);
INSERT INTO "call_index" VALUES('resource','account:4471',1798911602681621,3);
INSERT INTO "call_index" VALUES('trace','1a2d77cafeddfff92338ba4000000000',1798911602669315,1);
INSERT INTO "call_index" VALUES('trace','1a2d77cafeddfff92338ba4000000000',1798911602678763,2);
INSERT INTO "call_index" VALUES('trace','1a2d77cafeddfff92338ba4000000000',1798911602681621,3);
INSERT INTO "call_index" VALUES('trace','1a2d77cafeddfff92338ba4000000000',1798911602697610,4);
INSERT INTO "call_index" VALUES('trace','1a2d77cafeddfff92338ba4000000000',1798911602698945,5);
CREATE TABLE names (
    tenant  TEXT    NOT NULL,
    name    TEXT    NOT NULL,
    written INTEGER NOT NULL, -- its last write
    holders TEXT    NOT NULL, -- the n of each call that holds it, as '(12)(15)'
    PRIMARY KEY (tenant, name)
) STRICT, WITHOUT ROWID;
INSERT INTO "names" VALUES('','!key:2ca894668df65983e8201597ad1cdc9d',0,'(9)');
INSERT INTO "names" VALUES('','!key:32a6f511bbdf8bba1de5671841b78a0d',0,'(5)');
INSERT INTO "names" VALUES('','!key:b129554f19d76f694eda773a02c0f364',0,'(3)');
INSERT INTO "names" VALUES('','account:2',0,'(5)');
INSERT INTO "names" VALUES('','account:3',0,'(9)');
INSERT INTO "names" VALUES('','account:4471',16777217,'');
CREATE TABLE outcomes (
    n       INTEGER PRIMARY KEY,
    status  TEXT NOT NULL,
    outcome TEXT NOT NULL -- JSON: end, settlement, late, holding
) STRICT;
INSERT INTO "outcomes" VALUES(1,'refused','{"end":{"status":"refused","at":1798911602678597,"code":"not_read","text":"account:4471 has not been read. Call get_account({\"id\":4471}), then try again."}}');
INSERT INTO "outcomes" VALUES(2,'succeeded','{"end":{"status":"succeeded","at":1798911602681483,"text":"4471","shown":[{"resource":"account:4471","extent":"full"}]}}');
INSERT INTO "outcomes" VALUES(3,'succeeded','{"end":{"status":"succeeded","at":1798911602689557,"text":"100"}}');
INSERT INTO "outcomes" VALUES(4,'succeeded','{"end":{"status":"succeeded","at":1798911602698774,"text":"2","shown":[{"resource":"account:2","extent":"full"}]}}');
INSERT INTO "outcomes" VALUES(5,'unknown','{"end":{"status":"unknown","at":1798911602706194,"text":"timed out"},"holding":true}');
INSERT INTO "outcomes" VALUES(6,'succeeded','{"end":{"status":"succeeded","at":1798911602721538,"text":"4","shown":[{"resource":"account:4","extent":"full"}]}}');
INSERT INTO "outcomes" VALUES(7,'held','{"end":{"status":"held","at":1798911602740838,"code":"approval_required","text":"credit needs a person''s approval and is waiting as plan 1a2d77cb025dfff92338ba5000000000. It has not run. Do not call it again; tell the user.","plan":"1a2d77cb025dfff92338ba5000000000"}}');
INSERT INTO "outcomes" VALUES(8,'succeeded','{"end":{"status":"succeeded","at":1798911602749604,"text":"3","shown":[{"resource":"account:3","extent":"full"}]}}');
CREATE TABLE plans (
    n           INTEGER PRIMARY KEY,
    id          TEXT    NOT NULL UNIQUE,
    created     INTEGER NOT NULL,
    tenant      TEXT    NOT NULL,
    proposer    TEXT    NOT NULL,
    status      TEXT    NOT NULL,
    revision    INTEGER NOT NULL,
    deadline    INTEGER, -- null once it has ended
    fingerprint TEXT,    -- null once it has ended
    plan        TEXT    NOT NULL -- JSON
) STRICT;
INSERT INTO "plans" VALUES(1,'1a2d77cb025dfff92338ba5000000000',1798911602725552,'','alice','proposed',0,1799516402725552,'9dd4f4f763a8538770a6c3bb79dc3d56','{"id":"1a2d77cb025dfff92338ba5000000000","tenant":"","status":"proposed","subject":"Confirm credit","steps":[{"tool":"credit","kind":"write","arguments":{"cents":9000,"id":4},"rationale":"","preview":null,"reversible":false,"external":false,"side_effects":[],"targets":[{"resource":"account:4","changes":true,"needs":"full","ground":{"source":"tool","calls":["1a2d77cafeddfff92338ba4000000007"],"at":16777217}}],"outcome":null}],"proposer":"alice","trace":"1a2d77cafeddfff92338ba4000000000","self_service":true,"approver_needs":[],"moves":[],"created":1798911602725552,"deadline":1799516402725552,"revision":0,"fingerprint":"9dd4f4f763a8538770a6c3bb79dc3d56"}');
CREATE TABLE records (
    n         INTEGER PRIMARY KEY,
    id        TEXT    NOT NULL,
    started   INTEGER NOT NULL,
    lease     INTEGER,          -- when it turns unknown, unless it has an outcome
    tenant    TEXT    NOT NULL,
    actor     TEXT    NOT NULL,
    trace     TEXT    NOT NULL,
    plan      TEXT,
    tool      TEXT    NOT NULL,
    kind      TEXT    NOT NULL,
    resources TEXT    NOT NULL, -- JSON list
    record    TEXT    NOT NULL, -- JSON: all that was fixed before the body ran, but the arguments
    arguments TEXT    NOT NULL  -- JSON
) STRICT;
INSERT INTO "records" VALUES(1,'1a2d77cafeddfff92338ba4000000001',1798911602669315,NULL,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'credit','write','["account:4471"]','{"id":"1a2d77cafeddfff92338ba4000000001","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"credit","kind":"write","turn":1,"arguments":"","targets":[{"resource":"account:4471","changes":true,"needs":"full"}],"key":"1a2d77cafeddfff92338ba4000000001","started":1798911602669315}','{"id":4471,"cents":100}');
INSERT INTO "records" VALUES(2,'1a2d77cafeddfff92338ba4000000003',1798911602678763,NULL,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'get_account','read','["account:4471"]','{"id":"1a2d77cafeddfff92338ba4000000003","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"get_account","kind":"read","turn":3,"arguments":"","targets":[{"resource":"account:4471","changes":false,"needs":"nothing"}],"key":"1a2d77cafeddfff92338ba4000000003","started":1798911602678763}','{"id":4471}');
INSERT INTO "records" VALUES(3,'1a2d77cafeddfff92338ba4000000004',1798911602681621,1798911632681863,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'credit','write','["account:4471"]','{"id":"1a2d77cafeddfff92338ba4000000004","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"credit","kind":"write","turn":4,"arguments":"","targets":[{"resource":"account:4471","changes":true,"needs":"full","ground":{"source":"tool","calls":["1a2d77cafeddfff92338ba4000000003"],"at":16777216}}],"key":"b129554f19d76f694eda773a02c0f364","digest":"f717cd25fba8e9bc87700181c0f0a739","once":"!key:b129554f19d76f694eda773a02c0f364","started":1798911602681621}','{"id":4471,"cents":100}');
INSERT INTO "records" VALUES(4,'1a2d77cafeddfff92338ba4000000005',1798911602697610,NULL,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'get_account','read','["account:2"]','{"id":"1a2d77cafeddfff92338ba4000000005","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"get_account","kind":"read","turn":5,"arguments":"","targets":[{"resource":"account:2","changes":false,"needs":"nothing"}],"key":"1a2d77cafeddfff92338ba4000000005","started":1798911602697610}','{"id":2}');
INSERT INTO "records" VALUES(5,'1a2d77cafeddfff92338ba4000000006',1798911602698945,1798911632701499,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'credit','write','["account:2"]','{"id":"1a2d77cafeddfff92338ba4000000006","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"credit","kind":"write","turn":6,"arguments":"","targets":[{"resource":"account:2","changes":true,"needs":"full","ground":{"source":"tool","calls":["1a2d77cafeddfff92338ba4000000005"],"at":16777217}}],"key":"32a6f511bbdf8bba1de5671841b78a0d","digest":"4f0461937664e4bdc300d0a30c211d49","once":"!key:32a6f511bbdf8bba1de5671841b78a0d","started":1798911602698945}','{"id":2,"cents":100}');
INSERT INTO "records" VALUES(6,'1a2d77cafeddfff92338ba4000000007',1798911602716725,NULL,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'get_account','read','["account:4"]','{"id":"1a2d77cafeddfff92338ba4000000007","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"get_account","kind":"read","turn":7,"arguments":"","targets":[{"resource":"account:4","changes":false,"needs":"nothing"}],"key":"1a2d77cafeddfff92338ba4000000007","started":1798911602716725}','{"id":4}');
INSERT INTO "records" VALUES(7,'1a2d77cafeddfff92338ba4000000008',1798911602721757,NULL,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'credit','write','["account:4"]','{"id":"1a2d77cafeddfff92338ba4000000008","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"credit","kind":"write","turn":8,"arguments":"","targets":[{"resource":"account:4","changes":true,"needs":"full","ground":{"source":"tool","calls":["1a2d77cafeddfff92338ba4000000007"],"at":16777217}}],"key":"389d37bb43e776b566300d31d1e512e8","digest":"2d75f7af0fa373c3a5e8c4cbf919094e","once":"!key:389d37bb43e776b566300d31d1e512e8","started":1798911602721757}','{"id":4,"cents":9000}');
INSERT INTO "records" VALUES(8,'1a2d77cafeddfff92338ba4000000009',1798911602741120,NULL,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'get_account','read','["account:3"]','{"id":"1a2d77cafeddfff92338ba4000000009","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"get_account","kind":"read","turn":9,"arguments":"","targets":[{"resource":"account:3","changes":false,"needs":"nothing"}],"key":"1a2d77cafeddfff92338ba4000000009","started":1798911602741120}','{"id":3}');
INSERT INTO "records" VALUES(9,'1a2d77cafeddfff92338ba400000000a',1798911602749865,1798911632753508,'','alice','1a2d77cafeddfff92338ba4000000000',NULL,'credit','write','["account:3"]','{"id":"1a2d77cafeddfff92338ba400000000a","origin":{"trace":"1a2d77cafeddfff92338ba4000000000","actor":"alice","tenant":""},"tool":"credit","kind":"write","turn":10,"arguments":"","targets":[{"resource":"account:3","changes":true,"needs":"full","ground":{"source":"tool","calls":["1a2d77cafeddfff92338ba4000000009"],"at":16777217}}],"key":"2ca894668df65983e8201597ad1cdc9d","digest":"a192804a3cf9fdfbf83f9516ff7d623c","once":"!key:2ca894668df65983e8201597ad1cdc9d","started":1798911602749865}','{"id":3,"cents":100}');
CREATE TABLE sealed (
    plan    INTEGER PRIMARY KEY,
    padding BLOB NOT NULL,
    content TEXT NOT NULL
) STRICT;
INSERT INTO "sealed" VALUES(1,zeroblob(2048),'{"version":1,"arguments":["{\"cents\":9000,\"id\":4}"],"evidence":{"views":[["account:4",{"parts":[{"call":"1a2d77cafeddfff92338ba4000000007","read_at":1798911602716725}],"at":16777217}]],"succeeded":[],"history":{"entries":[],"truncated":false}},"ungrounded":false}');
CREATE TABLE store (
    id      TEXT    NOT NULL,
    secret  BLOB    NOT NULL, -- keys the digests of arguments
    clock   INTEGER NOT NULL, -- the write sequence
    indexed INTEGER NOT NULL  -- the calls up to this n are in call_index
) STRICT;
INSERT INTO "store" VALUES('1a2d77cafccdfff92338ba3000000000',X'067BF5804824478AF8BC4E5EDBFEE67C',16777217,5);
CREATE UNIQUE INDEX records_by_time ON records (started, id);
CREATE INDEX outcomes_unknown ON outcomes (n) WHERE status = 'unknown';
CREATE VIEW calls AS
    SELECT n, id, strftime('%Y-%m-%d %H:%M:%f', started / 1e6, 'unixepoch') AS time, started, lease,
           tenant, actor, trace, plan, tool, kind, resources, arguments,
           coalesce(status, 'attempting') AS status,
           json_extract(outcome, '$.end.code') AS code,
           json_extract(outcome, '$.end.text') AS result,
           record, coalesce(outcome, '{}') AS outcome
    FROM records LEFT JOIN outcomes USING (n);
CREATE VIEW call_index_entries (field, value, started, call) AS
    SELECT 'id', id, started, n FROM records
    UNION ALL SELECT 'trace', trace, started, n FROM records
    UNION ALL SELECT 'actor', actor, started, n FROM records
    UNION ALL SELECT 'plan', plan, started, n FROM records WHERE plan IS NOT NULL
    UNION ALL SELECT 'resource', value, started, n FROM records, json_each(resources)
    UNION ALL SELECT 'status', 'attempting', started, n FROM calls WHERE status = 'attempting';
CREATE VIEW call_resources (resource, n) AS
    SELECT value, call FROM call_index WHERE field = 'resource'
    UNION ALL
    SELECT value, n FROM records, json_each(resources) WHERE n > (SELECT indexed FROM store);
CREATE INDEX plans_by_time ON plans (created, id);
CREATE INDEX plans_by_proposer ON plans (proposer, created, id);
CREATE INDEX plans_by_status ON plans (status, created, id);
CREATE INDEX plans_by_deadline ON plans (deadline) WHERE deadline IS NOT NULL;
CREATE UNIQUE INDEX plans_by_fingerprint ON plans (tenant, fingerprint) WHERE fingerprint IS NOT NULL;
COMMIT;
