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
    proposer text not null,
    subject  text not null,
    status   text collate "C" not null,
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

-- Carries out a batch of steps, no two of which share a call or a name, and answers each by its
-- `place`. A batch is one statement, so a paused client never holds a lock.
create function readfirst.write(
    durable boolean, flush boolean, locks integer[], lease_length interval, additions jsonb, amendments jsonb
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
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        raise 'the store needs the isolation level read committed';
    end if;
    synchronous := set_config('synchronous_commit', coalesce(synchronous, 'on'), true);
    perform pg_advisory_xact_lock('readfirst.store'::regclass::oid::integer, lock) from unnest(locks) lock;
    -- Read under the locks, so it is at least the last write to every name in the batch.
    present := readfirst.clock();

    if amendments is not null then
        return query
        with step as (
            select * from jsonb_to_recordset(amendments) as (
                place integer, id uuid, revision integer, freed uuid[], wrote uuid[],
                ended bigint, status text, code text, result text, entry text
            )
        ), changed as (
            update readfirst.calls c set
                ended = 'epoch'::timestamptz + step.ended * interval '1 microsecond', status = step.status,
                code = step.code, result = step.result, entry = step.entry::json,
                revision = c.revision + 1, lease = null
            from step
            -- A row that was only logged has neither a revision nor a lease, and never changes.
            where c.id = step.id and c.revision = step.revision and (c.revision > 0 or c.lease is not null)
            returning step.place, step.id, step.freed, step.wrote,
                case when step.wrote is null then present else nextval('readfirst.seq') end as clock
        ), freed as (
            delete from readfirst.holds h using (select id, unnest(freed) as name from changed) freed
            where h.name = freed.name and h.call = freed.id
        ), dated as (
            insert into readfirst.last_writes select unnest(wrote), clock from changed
            on conflict (name) do update set seq = excluded.seq
        )
        select place, 'done', clock, null::bigint[], null, null::integer from changed
        union all
        select step.place, 'changed', null, null, c.entry::text, c.revision
        from step left join readfirst.calls c on c.id = step.id and (c.revision > 0 or c.lease is not null)
        where step.place not in (select place from changed);
    end if;

    if additions is not null then
        return query
        with step as materialized (
            select step.*, writes.written, holder.entry as holder, holder.revision,
                coalesce(holder.outcome, case when writes.stale then 'stale' else 'done' end) as outcome
            from jsonb_to_recordset(additions) as step (
                place integer, action text, id uuid, claims uuid[], seen bigint[], passes uuid[],
                started bigint, tenant text, actor text, trace uuid, plan uuid, tool text, writes boolean,
                resources text[], arguments jsonb, ended bigint, status text, code text, result text, entry text
            )
            cross join lateral (
                select array_agg(coalesce(w.seq, 0) order by n) as written, bool_or(w.seq > claim.seen) as stale
                from unnest(step.claims, step.seen) with ordinality claim (name, seen, n)
                left join readfirst.last_writes w using (name)
            ) writes
            left join lateral (
                select case when c.lease < clock_timestamp() then 'expired' else 'held' end as outcome,
                    c.entry::text, c.revision
                from unnest(step.claims) with ordinality claim (name, n)
                join readfirst.holds h using (name) join readfirst.calls c on c.id = h.call
                where h.call <> all (step.passes) order by n limit 1
            ) holder on true
        ), added as (
            insert into readfirst.calls as c (
                id, started, ended, tenant, actor, trace, plan, tool, writes, resources, arguments,
                status, code, result, entry, claims, lease
            )
            select id, 'epoch'::timestamptz + started * interval '1 microsecond',
                'epoch'::timestamptz + ended * interval '1 microsecond',
                tenant, actor, trace, plan, tool, writes, resources, arguments,
                status, code, result, entry::json, claims,
                case when action = 'begin' then clock_timestamp() + lease_length end
            from step where action <> 'probe' and outcome = 'done'
            on conflict (id) do nothing returning id, started, resources, claims
        ), indexed as (
            insert into readfirst.calls_by_resource select left(unnest(resources), 256), started, id from added
            on conflict do nothing
        ), held as (
            insert into readfirst.holds select unnest(claims), id from added on conflict do nothing
        )
        select place, case
                when action <> 'begin' or outcome <> 'done' or id in (select id from added) then outcome
                -- A begin that is sent again, because its answer was lost, finds its own row.
                when id = any (passes)
                    and (select c.lease > clock_timestamp() from readfirst.calls c where c.id = step.id) then outcome
                else 'exists'
            end,
            present, written, holder, revision
        from step;
    end if;

    if flush then
        -- A commit waits for the disk only if it changed something.
        update readfirst.store set flushed = clock_timestamp();
    end if;
end $$;
