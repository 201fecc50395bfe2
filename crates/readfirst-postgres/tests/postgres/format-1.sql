SET check_function_bodies = false;
CREATE FUNCTION readfirst.clock() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
begin
    if not exists (select from readfirst.uncrashed) then
        perform pg_advisory_xact_lock('readfirst.store'::regclass::oid::integer, -1);
        if not exists (select from readfirst.uncrashed) then
            update readfirst.store set crashes = crashes + 1;
            perform setval('readfirst.seq', crashes * 1000000000000), readfirst.durably() from readfirst.store;
            insert into readfirst.uncrashed default values;
        end if;
    end if;
    return (select last_value from readfirst.seq);
end $$;
CREATE FUNCTION readfirst.durably() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'on', true);
    end if;
    return true;
end $$;
CREATE FUNCTION readfirst.write(durable boolean, locks integer[], lease_length interval, steps jsonb) RETURNS TABLE(outcome text, clock bigint, written bigint[], entry text, revision integer)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    step record;
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        raise 'the store needs the isolation level read committed';
    end if;
    if durable then
        perform readfirst.durably();
    else
        perform set_config('synchronous_commit', 'off', true);
    end if;
    perform readfirst.clock();
    perform pg_advisory_xact_lock('readfirst.store'::regclass::oid::integer, lock) from unnest(locks) lock;
    -- Read under the locks, so it is at least the last write to every name in the batch.
    select last_value into clock from readfirst.seq;
    for step in select * from jsonb_to_recordset(steps) as (
        action text, id uuid, claims uuid[], seen bigint[], passes uuid[],
        revision integer, freed uuid[], wrote uuid[],
        started bigint, tenant text, actor text, trace uuid, plan uuid, tool text, writes boolean,
        resources text[], arguments jsonb, ended bigint, status text, code text, result text, entry text
    ) loop
        outcome := 'done'; written := null; entry := null; revision := null;
        if step.action in ('begin', 'probe') then
            select case when c.lease < clock_timestamp() then 'expired' else 'held' end, c.entry, c.revision
            into outcome, entry, revision
            from unnest(step.claims) with ordinality claim (name, place)
            join readfirst.holds h on h.name = claim.name
            join readfirst.calls c on c.id = h.call
            where h.call <> all (step.passes)
            order by claim.place limit 1;
            if not found then
                select array_agg(coalesce(w.seq, 0) order by claim.place),
                       case when bool_or(w.seq > claim.seen) then 'stale' else 'done' end
                into written, outcome
                from unnest(step.claims, step.seen) with ordinality claim (name, seen, place)
                left join readfirst.last_writes w on w.name = claim.name;
            end if;
        end if;
        if step.action in ('begin', 'log') and outcome = 'done' then
            with added as (
                insert into readfirst.calls as c (
                    id, started, ended, tenant, actor, trace, plan, tool, writes, resources, arguments,
                    status, code, result, entry, claims, lease
                ) values (
                    step.id, 'epoch'::timestamptz + step.started * interval '1 microsecond',
                    'epoch'::timestamptz + step.ended * interval '1 microsecond',
                    step.tenant, step.actor, step.trace, step.plan, step.tool, step.writes, step.resources,
                    step.arguments, step.status, step.code, step.result, step.entry::json, step.claims,
                    case when step.action = 'begin' then clock_timestamp() + lease_length end
                ) on conflict (id) do nothing returning c.started
            ), indexed as (
                insert into readfirst.calls_by_resource
                select left(resource, 256), added.started, step.id from added, unnest(step.resources) resource
                on conflict do nothing
            ), held as (
                insert into readfirst.holds select name, step.id from added, unnest(step.claims) name
                on conflict do nothing
            )
            select case when exists (select from added) then 'done' else 'exists' end into outcome;
            -- A begin that is sent again, because its answer was lost, finds its own row.
            if outcome = 'exists' and step.id = any (step.passes) then
                update readfirst.calls c set lease = clock_timestamp() + lease_length
                where c.id = step.id and c.lease is not null;
                if found then outcome := 'done'; end if;
            end if;
        elsif step.action = 'amend' then
            update readfirst.calls c set
                ended = 'epoch'::timestamptz + step.ended * interval '1 microsecond', status = step.status,
                code = step.code, result = step.result, entry = step.entry::json,
                revision = c.revision + 1, lease = null
            where c.id = step.id and c.revision = step.revision and (c.revision > 0 or c.lease is not null);
            if found then
                delete from readfirst.holds h using unnest(step.freed) freed
                where h.name = freed and h.call = step.id;
                if step.wrote is not null then
                    clock := nextval('readfirst.seq');
                    insert into readfirst.last_writes select name, clock from unnest(step.wrote) name
                    on conflict (name) do update set seq = excluded.seq;
                end if;
            else
                outcome := 'changed';
                select c.entry, c.revision into entry, revision from readfirst.calls c
                where c.id = step.id and (c.revision > 0 or c.lease is not null);
            end if;
        elsif step.action = 'flush' then
            -- A commit waits for the disk only if it changed something.
            update readfirst.store set flushed = clock_timestamp();
        end if;
        return next;
        exit when outcome in ('expired', 'changed');
    end loop;
end $$;
CREATE TABLE readfirst.calls (
    id uuid NOT NULL,
    started timestamp with time zone NOT NULL,
    ended timestamp with time zone,
    tenant text NOT NULL,
    actor text NOT NULL,
    trace uuid NOT NULL,
    plan uuid,
    tool text NOT NULL,
    writes boolean NOT NULL,
    resources text[] NOT NULL,
    arguments jsonb,
    status text NOT NULL,
    code text,
    result text,
    entry json NOT NULL,
    claims uuid[] NOT NULL,
    revision integer DEFAULT 0 NOT NULL,
    lease timestamp with time zone
);
CREATE TABLE readfirst.calls_by_resource (
    resource text NOT NULL COLLATE pg_catalog."C",
    started timestamp with time zone NOT NULL,
    call uuid NOT NULL
);
CREATE TABLE readfirst.holds (
    name uuid NOT NULL,
    call uuid NOT NULL
);
CREATE TABLE readfirst.last_writes (
    name uuid NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE readfirst.plans (
    id uuid NOT NULL,
    created timestamp with time zone NOT NULL,
    deadline timestamp with time zone NOT NULL,
    tenant text NOT NULL,
    proposer text NOT NULL,
    subject text NOT NULL,
    status text NOT NULL,
    entry json NOT NULL,
    open boolean NOT NULL,
    twin uuid,
    revision bigint NOT NULL
);
CREATE TABLE readfirst.sealed (
    plan uuid NOT NULL,
    sealed bytea NOT NULL
);
CREATE SEQUENCE readfirst.seq
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE TABLE readfirst.store (
    format integer NOT NULL,
    id uuid NOT NULL,
    secret bytea NOT NULL,
    crashes bigint DEFAULT 0 NOT NULL,
    flushed timestamp with time zone
);
CREATE UNLOGGED TABLE readfirst.uncrashed (
);
INSERT INTO readfirst.calls VALUES ('1a2d76db-b05a-65bc-c256-395000000000', '2027-01-02 17:23:42.469566+00', '2027-01-02 17:23:42.481874+00', '', 'alice', '1a2d76db-b05a-65bc-c256-395000000000', NULL, 'edit', true, '{order:1}', '{"note": "a␀0b"}', 'succeeded', NULL, '7', '{"record":{"id":"1a2d76dbb05a65bcc256395000000000","origin":{"trace":"1a2d76dbb05a65bcc256395000000000","actor":"alice","tenant":""},"tool":"edit","kind":"write","turn":1,"arguments":"{\"note\":\"a\\u0000b\"}","targets":[{"resource":"order:1","changes":true,"needs":"full","ground":{"source":"tool","calls":[],"at":0}}],"key":"1a2d76dbb05a65bcc256395000000000","started":1798910622469566},"status":"succeeded","end":{"status":"succeeded","at":1798910622481874,"text":"7"}}', '{da21dbc1-2083-67ea-f610-c33f1c319fed}', 1, NULL);
INSERT INTO readfirst.calls VALUES ('1a2d76db-b13a-65bc-c256-396000000000', '2027-01-02 17:23:42.483731+00', NULL, '', 'alice', '1a2d76db-b13a-65bc-c256-396000000000', NULL, 'edit', true, '{order:2}', '{}', 'attempting', NULL, NULL, '{"record":{"id":"1a2d76dbb13a65bcc256396000000000","origin":{"trace":"1a2d76dbb13a65bcc256396000000000","actor":"alice","tenant":""},"tool":"edit","kind":"write","turn":1,"arguments":"{}","targets":[{"resource":"order:2","changes":true,"needs":"full"}],"key":"1a2d76dbb13a65bcc256396000000000","started":1798910622483731},"status":"attempting"}', '{c62285b8-eb82-e235-8d47-0eda9a8a5de9}', 0, '2027-01-02 17:24:12.484406+00');
INSERT INTO readfirst.calls VALUES ('1a2d76db-b1da-65bc-c256-397000000000', '2027-01-02 17:23:42.49355+00', NULL, '', 'alice', '1a2d76db-b1da-65bc-c256-397000000000', NULL, 'edit', true, '{order:3}', '{}', 'refused', NULL, NULL, '{"record":{"id":"1a2d76dbb1da65bcc256397000000000","origin":{"trace":"1a2d76dbb1da65bcc256397000000000","actor":"alice","tenant":""},"tool":"edit","kind":"write","turn":1,"arguments":"{}","targets":[{"resource":"order:3","changes":true,"needs":"full"}],"key":"1a2d76dbb1da65bcc256397000000000","started":1798910622493550},"status":"refused"}', '{}', 0, NULL);
INSERT INTO readfirst.calls_by_resource VALUES ('order:1', '2027-01-02 17:23:42.469566+00', '1a2d76db-b05a-65bc-c256-395000000000');
INSERT INTO readfirst.calls_by_resource VALUES ('order:2', '2027-01-02 17:23:42.483731+00', '1a2d76db-b13a-65bc-c256-396000000000');
INSERT INTO readfirst.calls_by_resource VALUES ('order:3', '2027-01-02 17:23:42.49355+00', '1a2d76db-b1da-65bc-c256-397000000000');
INSERT INTO readfirst.holds VALUES ('c62285b8-eb82-e235-8d47-0eda9a8a5de9', '1a2d76db-b13a-65bc-c256-396000000000');
INSERT INTO readfirst.last_writes VALUES ('da21dbc1-2083-67ea-f610-c33f1c319fed', 1);
INSERT INTO readfirst.plans VALUES ('1a2d76db-b1da-65bc-c256-398000000000', '2027-01-02 17:23:42.493698+00', '2027-01-02 18:23:42.493698+00', '', 'alice', 'tidy up', 'proposed', '{"id":"1a2d76dbb1da65bcc256398000000000","tenant":"","status":"proposed","subject":"tidy up","steps":[{"tool":"edit","kind":"write","arguments":{"id":1},"rationale":"asked","preview":null,"reversible":false,"external":false,"side_effects":[],"targets":[{"resource":"order:1","changes":true,"needs":"full","ground":{"source":"tool","calls":[],"at":1}}],"outcome":null}],"proposer":"alice","trace":"1a2d76dbb1da65bcc256398000000000","self_service":false,"approver_needs":[],"moves":[],"created":1798910622493698,"deadline":1798914222493698,"revision":0,"fingerprint":"1a2d76dbb1da65bcc256398000000000"}', true, 'c90c1bc2-0ac8-06cf-94fe-0a4a2e2bfd51', 0);
INSERT INTO readfirst.sealed VALUES ('1a2d76db-b1da-65bc-c256-398000000000', '\x7365616c6564');
INSERT INTO readfirst.store VALUES (1, '1a2d76db-af8a-65bc-c256-394000000000', '\x32a7bb04b70821364c2944794d94b317', 0, '2027-01-02 17:23:42.666641+00');
INSERT INTO readfirst.uncrashed DEFAULT VALUES;
SELECT pg_catalog.setval('readfirst.seq', 1, true);
ALTER TABLE ONLY readfirst.calls_by_resource
    ADD CONSTRAINT calls_by_resource_pkey PRIMARY KEY (resource, started, call);
ALTER TABLE ONLY readfirst.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY readfirst.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (name, call);
ALTER TABLE ONLY readfirst.last_writes
    ADD CONSTRAINT last_writes_pkey PRIMARY KEY (name);
ALTER TABLE ONLY readfirst.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY readfirst.sealed
    ADD CONSTRAINT sealed_pkey PRIMARY KEY (plan);
CREATE INDEX calls_by_actor ON readfirst.calls USING btree ("left"(actor, 256), started);
CREATE INDEX calls_by_plan ON readfirst.calls USING btree (plan) WHERE (plan IS NOT NULL);
CREATE INDEX calls_by_status ON readfirst.calls USING btree (status, started) WHERE (status <> 'succeeded'::text);
CREATE INDEX calls_by_tenant ON readfirst.calls USING btree ("left"(tenant, 256), started) WHERE (tenant <> ''::text);
CREATE INDEX calls_by_time ON readfirst.calls USING btree (started, id);
CREATE INDEX calls_by_tool ON readfirst.calls USING btree ("left"(tool, 256), started);
CREATE INDEX calls_by_trace ON readfirst.calls USING btree (trace, started);
CREATE INDEX plans_by_deadline ON readfirst.plans USING btree (deadline) WHERE open;
CREATE INDEX plans_by_status ON readfirst.plans USING btree (status, created, id);
CREATE INDEX plans_by_tenant ON readfirst.plans USING btree ("left"(tenant, 256), created) WHERE (tenant <> ''::text);
CREATE INDEX plans_by_time ON readfirst.plans USING btree (created, id);
CREATE UNIQUE INDEX plans_by_twin ON readfirst.plans USING btree (twin) WHERE open;
ALTER TABLE ONLY readfirst.sealed
    ADD CONSTRAINT sealed_plan_fkey FOREIGN KEY (plan) REFERENCES readfirst.plans(id) ON DELETE CASCADE;
