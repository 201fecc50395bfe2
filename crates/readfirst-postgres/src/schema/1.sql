-- Format 1. A released migration never changes: add the next one.

create table readfirst.store (
    format  integer not null,
    id      uuid    not null,
    secret  bytea   not null,
    crashes bigint  not null default 0,
    flushed timestamptz
);

-- The audit log. `entry` is the whole row; the columns before it repeat parts of it for queries.
create table readfirst.calls (
    id        uuid primary key,
    started   timestamptz not null,
    ended     timestamptz,
    tenant    text collate "C" not null,
    actor     text collate "C" not null,
    trace     uuid not null,
    plan      uuid,
    tool      text collate "C" not null,
    writes    boolean not null,
    resources text[] not null,
    arguments jsonb,
    status    text collate "C" not null,
    code      text,
    result    text,
    entry     json not null,
    claims    uuid[] not null,
    revision  integer not null default 0,
    lease     timestamptz
);
-- An index entry holds under 3 kB, so names are indexed by their start.
create index calls_by_time   on readfirst.calls (started, id);
create index calls_by_tenant on readfirst.calls (left(tenant, 256), started) where tenant <> '';
create index calls_by_actor  on readfirst.calls (left(actor, 256), started);
create index calls_by_tool   on readfirst.calls (left(tool, 256), started);
create index calls_by_trace  on readfirst.calls (trace, started);
create index calls_by_plan   on readfirst.calls (plan) where plan is not null;
create index calls_by_status on readfirst.calls (status, started) where status <> 'succeeded';
-- Entries wait in a list that a search reads whole, and that a write empties when it is full.
create index calls_by_argument on readfirst.calls using gin (arguments) with (gin_pending_list_limit = 512);

create table readfirst.calls_by_resource (
    resource text collate "C",
    started  timestamptz,
    call     uuid,
    primary key (resource, started, call)
);

-- Here and in `calls.claims`, a name is a digest of a tenant and a resource.
create table readfirst.holds (name uuid, call uuid, primary key (name, call));
create table readfirst.last_writes (name uuid primary key, seq bigint not null);

create table readfirst.plans (
    id       uuid primary key,
    created  timestamptz not null,
    deadline timestamptz not null,
    tenant   text collate "C" not null,
    proposer text collate "C" not null,
    subject  text not null,
    status   text collate "C" not null,
    entry    json not null,
    open     boolean not null,
    twin     uuid,
    revision bigint not null
);
create index plans_by_time     on readfirst.plans (created, id);
create index plans_by_tenant   on readfirst.plans (left(tenant, 256), created) where tenant <> '';
create index plans_by_proposer on readfirst.plans (left(proposer, 256), created);
create index plans_by_status   on readfirst.plans (status, created, id);
create index plans_by_deadline on readfirst.plans (deadline) where open;
create unique index plans_by_twin on readfirst.plans (twin) where open;

create table readfirst.sealed (
    plan   uuid primary key references readfirst.plans on delete cascade,
    sealed bytea not null
);

create sequence readfirst.seq minvalue 0;
select setval('readfirst.seq', 0);

-- The server empties an unlogged table when it recovers from a crash or a standby takes over.
create unlogged table readfirst.uncrashed ();
insert into readfirst.uncrashed default values;

-- Makes this transaction's commit wait for the disk, whatever the server's default.
create function readfirst.durably() returns boolean language plpgsql as $$
begin
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'on', true);
    end if;
    return true;
end $$;

-- A crash can lose numbers that readers have seen, so after one the sequence leaps past them all.
create function readfirst.clock() returns bigint language plpgsql as $$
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

-- The parts of a batch. They travel in binary, because parsing JSON would cost more than storing it.
create type readfirst.probe as (place integer, claims uuid[], seen bigint[], passes uuid[]);
create type readfirst.addition as (
    place integer, begins boolean, id uuid, started timestamptz, tenant text, actor text, trace uuid,
    plan uuid, tool text, writes boolean, resources text[], arguments text, claims uuid[],
    ended timestamptz, status text, code text, result text, entry text
);
create type readfirst.amendment as (
    place integer, id uuid, revision integer, freed uuid[], wrote uuid[],
    ended timestamptz, status text, code text, result text, entry text
);

-- Carries out a batch of steps, no two of which share a call or a name. A begin is a probe and an
-- addition with the same `place`. A batch is one statement, so a paused client never holds a lock.
-- Each probe and amendment is answered, and then each begin whose id was taken is answered again.
create function readfirst.write(
    durable boolean, flush boolean, locks integer[], lease_length interval,
    probes readfirst.probe[], additions readfirst.addition[], amendments readfirst.amendment[]
) returns table (place integer, outcome text, clock bigint, written bigint[], entry text, revision integer)
language plpgsql
-- Every lookup is by key. Plans made while the tables were small must not say otherwise.
set plan_cache_mode = force_generic_plan
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
as $$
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
