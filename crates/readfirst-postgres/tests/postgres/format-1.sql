SET check_function_bodies = false;
CREATE TYPE readfirst.addition AS (
	place integer,
	begins boolean,
	id uuid,
	started timestamp with time zone,
	tenant text,
	actor text,
	trace uuid,
	plan uuid,
	tool text,
	writes boolean,
	resources text[],
	arguments text,
	claims uuid[],
	ended timestamp with time zone,
	status text,
	code text,
	result text,
	entry text
);
CREATE TYPE readfirst.amendment AS (
	place integer,
	id uuid,
	revision integer,
	freed uuid[],
	wrote uuid[],
	ended timestamp with time zone,
	status text,
	code text,
	result text,
	entry text
);
CREATE TYPE readfirst.probe AS (
	place integer,
	claims uuid[],
	seen bigint[],
	passes uuid[]
);
CREATE FUNCTION readfirst.clock() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    clock bigint;
begin
    select last_value into clock from readfirst.seq where exists (select from readfirst.uncrashed);
    if found then
        return clock;
    end if;
    perform pg_advisory_xact_lock('readfirst.store'::regclass::oid::integer, -1);
    if not exists (select from readfirst.uncrashed) then
        update readfirst.store set crashes = crashes + 1;
        perform setval('readfirst.seq', crashes * 1000000000000), readfirst.durably() from readfirst.store;
        insert into readfirst.uncrashed default values;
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
CREATE FUNCTION readfirst.write(durable boolean, flush boolean, locks integer[], lease_length interval, probes readfirst.probe[], additions readfirst.addition[], amendments readfirst.amendment[]) RETURNS TABLE(place integer, outcome text, clock bigint, written bigint[], entry text, revision integer)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
declare
    synchronous text := case when durable then nullif(current_setting('synchronous_commit'), 'off') else 'off' end;
    present bigint;
    probe readfirst.probe;
    last_write bigint;
    is_held boolean;
    stripe integer;
    locked text;
    amended integer[];
    clocks bigint[];
    stopped integer[] := '{}';
    added uuid[];
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        raise 'the store needs the isolation level read committed';
    end if;
    synchronous := set_config('synchronous_commit', coalesce(synchronous, 'on'), true);
    foreach stripe in array locks loop
        -- An assignment, unlike `perform`, starts no executor.
        locked := pg_advisory_xact_lock('readfirst.store'::regclass::oid::integer, stripe);
    end loop;
    -- Read under the locks, so it is at least the last write to every name in the batch.
    present := readfirst.clock();
    if cardinality(amendments) > 0 then
        with changed as (
            update readfirst.calls c set
                ended = step.ended, status = step.status, code = step.code, result = step.result,
                entry = step.entry::json, revision = c.revision + 1, lease = null
            from unnest(amendments) step
            -- A row that was only logged has neither a revision nor a lease, and never changes.
            where c.id = step.id and c.revision = step.revision and (c.revision > 0 or c.lease is not null)
            returning step.place, step.id, step.freed, step.wrote,
                case when step.wrote is null then present else nextval('readfirst.seq') end as clock
        ), freed as (
            delete from readfirst.holds h using changed where h.name = any (freed) and h.call = changed.id
        ), dated as (
            insert into readfirst.last_writes select unnest(wrote), clock from changed
            on conflict (name) do update set seq = excluded.seq
        )
        select coalesce(array_agg(place), '{}'), array_agg(clock) into amended, clocks from changed;
        for n in 1 .. cardinality(amended) loop
            place := amended[n]; outcome := 'done'; clock := clocks[n];
            return next;
        end loop;
        if cardinality(amended) < cardinality(amendments) then
            return query
            select step.place, 'changed', null::bigint, null::bigint[], c.entry::text, c.revision
            from unnest(amendments) step
            left join readfirst.calls c on c.id = step.id and (c.revision > 0 or c.lease is not null)
            where step.place <> all (amended);
        end if;
    end if;
    foreach probe in array probes loop
        place := probe.place; outcome := 'done'; clock := present; written := '{}'; entry := null;
        for n in 1 .. cardinality(probe.claims) loop
            select coalesce((select seq from readfirst.last_writes where name = probe.claims[n]), 0),
                exists (select from readfirst.holds where name = probe.claims[n] and call <> all (probe.passes))
            into last_write, is_held;
            if is_held then
                -- It finds nothing if the row has just been pruned.
                select c.entry::text, c.revision, c.lease < clock_timestamp() into entry, revision, is_held
                from readfirst.holds h join readfirst.calls c on c.id = h.call
                where h.name = probe.claims[n] and h.call <> all (probe.passes) limit 1;
                if found then
                    outcome := case when is_held then 'expired' else 'held' end;
                    exit;
                end if;
            end if;
            written[n] := last_write;
            if last_write > probe.seen[n] then
                outcome := 'stale';
            end if;
        end loop;
        if outcome <> 'done' then
            stopped := stopped || place;
        end if;
        return next;
    end loop;
    if cardinality(additions) > 0 then
        with added as (
            insert into readfirst.calls (
                id, started, ended, tenant, actor, trace, plan, tool, writes, resources, arguments,
                status, code, result, entry, claims, lease
            )
            select id, started, ended, tenant, actor, trace, plan, tool, writes, resources, arguments::jsonb,
                status, code, result, entry::json, claims, case when begins then clock_timestamp() + lease_length end
            from unnest(additions) where place <> all (stopped)
            on conflict (id) do nothing returning id, started, resources, claims
        ), indexed as (
            insert into readfirst.calls_by_resource select left(unnest(resources), 256), started, id from added
            on conflict do nothing
        ), held as (
            insert into readfirst.holds select unnest(claims), id from added on conflict do nothing
        )
        select array(select id from added) into added;
        if cardinality(added) < cardinality(additions) then
            return query
            select step.place, 'exists', null::bigint, null::bigint[], null, null::integer
            from unnest(additions) step join unnest(probes) asked using (place)
            where step.place <> all (stopped) and step.id <> all (added)
                -- A begin that is sent again, because its answer was lost, finds its own row.
                and not (step.id = any (asked.passes)
                    and exists (select from readfirst.calls c where c.id = step.id and c.lease > clock_timestamp()));
        end if;
    end if;
    if flush then
        -- A commit waits for the disk only if it changed something.
        update readfirst.store set flushed = clock_timestamp();
    end if;
end $$;
CREATE TABLE readfirst.calls (
    id uuid NOT NULL,
    started timestamp with time zone NOT NULL,
    ended timestamp with time zone,
    tenant text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL COLLATE pg_catalog."C",
    trace uuid NOT NULL,
    plan uuid,
    tool text NOT NULL COLLATE pg_catalog."C",
    writes boolean NOT NULL,
    resources text[] NOT NULL,
    arguments jsonb,
    status text NOT NULL COLLATE pg_catalog."C",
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
    tenant text NOT NULL COLLATE pg_catalog."C",
    proposer text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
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
INSERT INTO readfirst.calls VALUES ('1a2d776e-12ee-422e-eddb-2e7000000000', '2027-01-02 17:33:42.062169+00', '2027-01-02 17:33:42.0778+00', '', 'alice', '1a2d776e-12ee-422e-eddb-2e7000000000', NULL, 'edit', true, '{order:1}', '{"note": "a␀0b"}', 'succeeded', NULL, '7', '{"record":{"id":"1a2d776e12ee422eeddb2e7000000000","origin":{"trace":"1a2d776e12ee422eeddb2e7000000000","actor":"alice","tenant":""},"tool":"edit","kind":"write","turn":1,"arguments":"{\"note\":\"a\\u0000b\"}","targets":[{"resource":"order:1","changes":true,"needs":"full","ground":{"source":"tool","calls":[],"at":0}}],"key":"1a2d776e12ee422eeddb2e7000000000","started":1798911222062169},"status":"succeeded","end":{"status":"succeeded","at":1798911222077800,"text":"7"}}', '{da21dbc1-2083-67ea-f610-c33f1c319fed}', 1, NULL);
INSERT INTO readfirst.calls VALUES ('1a2d776e-141e-422e-eddb-2e8000000000', '2027-01-02 17:33:42.081333+00', NULL, '', 'alice', '1a2d776e-141e-422e-eddb-2e8000000000', NULL, 'edit', true, '{order:2}', '{}', 'attempting', NULL, NULL, '{"record":{"id":"1a2d776e141e422eeddb2e8000000000","origin":{"trace":"1a2d776e141e422eeddb2e8000000000","actor":"alice","tenant":""},"tool":"edit","kind":"write","turn":1,"arguments":"{}","targets":[{"resource":"order:2","changes":true,"needs":"full"}],"key":"1a2d776e141e422eeddb2e8000000000","started":1798911222081333},"status":"attempting"}', '{c62285b8-eb82-e235-8d47-0eda9a8a5de9}', 0, '2027-01-02 17:34:12.085883+00');
INSERT INTO readfirst.calls VALUES ('1a2d776e-149e-422e-eddb-2e9000000000', '2027-01-02 17:33:42.089868+00', NULL, '', 'alice', '1a2d776e-149e-422e-eddb-2e9000000000', NULL, 'edit', true, '{order:3}', '{}', 'refused', NULL, NULL, '{"record":{"id":"1a2d776e149e422eeddb2e9000000000","origin":{"trace":"1a2d776e149e422eeddb2e9000000000","actor":"alice","tenant":""},"tool":"edit","kind":"write","turn":1,"arguments":"{}","targets":[{"resource":"order:3","changes":true,"needs":"full"}],"key":"1a2d776e149e422eeddb2e9000000000","started":1798911222089868},"status":"refused"}', '{}', 0, NULL);
INSERT INTO readfirst.calls_by_resource VALUES ('order:1', '2027-01-02 17:33:42.062169+00', '1a2d776e-12ee-422e-eddb-2e7000000000');
INSERT INTO readfirst.calls_by_resource VALUES ('order:2', '2027-01-02 17:33:42.081333+00', '1a2d776e-141e-422e-eddb-2e8000000000');
INSERT INTO readfirst.calls_by_resource VALUES ('order:3', '2027-01-02 17:33:42.089868+00', '1a2d776e-149e-422e-eddb-2e9000000000');
INSERT INTO readfirst.holds VALUES ('c62285b8-eb82-e235-8d47-0eda9a8a5de9', '1a2d776e-141e-422e-eddb-2e8000000000');
INSERT INTO readfirst.last_writes VALUES ('da21dbc1-2083-67ea-f610-c33f1c319fed', 1);
INSERT INTO readfirst.plans VALUES ('1a2d776e-149e-422e-eddb-2ea000000000', '2027-01-02 17:33:42.089991+00', '2027-01-02 18:33:42.089991+00', '', 'alice', 'tidy up', 'proposed', '{"id":"1a2d776e149e422eeddb2ea000000000","tenant":"","status":"proposed","subject":"tidy up","steps":[{"tool":"edit","kind":"write","arguments":{"id":1},"rationale":"asked","preview":null,"reversible":false,"external":false,"side_effects":[],"targets":[{"resource":"order:1","changes":true,"needs":"full","ground":{"source":"tool","calls":[],"at":1}}],"outcome":null}],"proposer":"alice","trace":"1a2d776e149e422eeddb2ea000000000","self_service":false,"approver_needs":[],"moves":[],"created":1798911222089991,"deadline":1798914822089991,"revision":0,"fingerprint":"1a2d776e149e422eeddb2ea000000000"}', true, 'd7aed816-f509-faf5-22bc-ec57ad3d5198', 0);
INSERT INTO readfirst.sealed VALUES ('1a2d776e-149e-422e-eddb-2ea000000000', '\x7365616c6564');
INSERT INTO readfirst.store VALUES (1, '1a2d776e-12ae-422e-eddb-2e6000000000', '\xfe6ef986754da0709758b1587376e5f5', 0, '2027-01-02 17:33:42.266063+00');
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
CREATE INDEX calls_by_argument ON readfirst.calls USING gin (arguments) WITH (gin_pending_list_limit='512');
CREATE INDEX calls_by_plan ON readfirst.calls USING btree (plan) WHERE (plan IS NOT NULL);
CREATE INDEX calls_by_status ON readfirst.calls USING btree (status, started) WHERE (status <> 'succeeded'::text);
CREATE INDEX calls_by_tenant ON readfirst.calls USING btree ("left"(tenant, 256), started) WHERE (tenant <> ''::text);
CREATE INDEX calls_by_time ON readfirst.calls USING btree (started, id);
CREATE INDEX calls_by_tool ON readfirst.calls USING btree ("left"(tool, 256), started);
CREATE INDEX calls_by_trace ON readfirst.calls USING btree (trace, started);
CREATE INDEX plans_by_deadline ON readfirst.plans USING btree (deadline) WHERE open;
CREATE INDEX plans_by_proposer ON readfirst.plans USING btree ("left"(proposer, 256), created);
CREATE INDEX plans_by_status ON readfirst.plans USING btree (status, created, id);
CREATE INDEX plans_by_tenant ON readfirst.plans USING btree ("left"(tenant, 256), created) WHERE (tenant <> ''::text);
CREATE INDEX plans_by_time ON readfirst.plans USING btree (created, id);
CREATE UNIQUE INDEX plans_by_twin ON readfirst.plans USING btree (twin) WHERE open;
ALTER TABLE ONLY readfirst.sealed
    ADD CONSTRAINT sealed_plan_fkey FOREIGN KEY (plan) REFERENCES readfirst.plans(id) ON DELETE CASCADE;
