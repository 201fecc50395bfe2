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
    tenant    text not null,
    actor     text not null,
    trace     uuid not null,
    plan      uuid,
    tool      text not null,
    writes    boolean not null,
    resources text[] not null,
    arguments jsonb,
    status    text not null,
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
    tenant   text not null,
    proposer text not null,
    subject  text not null,
    status   text not null,
    entry    json not null,
    open     boolean not null,
    twin     uuid,
    revision bigint not null
);
create index plans_by_time     on readfirst.plans (created, id);
create index plans_by_tenant   on readfirst.plans (left(tenant, 256), created) where tenant <> '';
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

-- Carries out a batch of steps in order, and answers each. It stops after a step that the client
-- must think again about. A batch is one statement, so a paused client never holds a lock.
create function readfirst.write(durable boolean, locks integer[], lease_length interval, steps jsonb)
returns table (outcome text, clock bigint, written bigint[], entry text, revision integer)
language plpgsql
-- Every lookup is by key. Plans made while the tables were small must not say otherwise.
set plan_cache_mode = force_generic_plan
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off
as $$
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
