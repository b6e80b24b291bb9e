CREATE TABLE meta (key VARCHAR, value VARCHAR);

-- What was loaded. A run's rows are replaced together whenever it is loaded or analysed again.

CREATE TABLE stored_blocks (
    block_id BIGINT,  -- in order of arrival, so that one run's blocks lie together
    hash UUID,
    key UUID,
    kind VARCHAR,
    role VARCHAR,
    seam VARCHAR,
    name VARCHAR,
    call_id VARCHAR,
    error BOOLEAN,
    text VARCHAR USING COMPRESSION zstd,
    media VARCHAR,
    native VARCHAR USING COMPRESSION zstd
);

CREATE TABLE stored_runs (
    run_id VARCHAR,
    revision VARCHAR,  -- changes whenever the run or its analysis does
    name VARCHAR,
    title VARCHAR,
    format VARCHAR,
    origin VARCHAR,
    grows BOOLEAN,
    repeats VARCHAR[],  -- ids of further records of its calls
    absorbs VARCHAR[],  -- ids under which pieces of a growing run may arrive
    model VARCHAR,
    outcome VARCHAR,
    score DOUBLE,
    tags MAP(VARCHAR, VARCHAR),
    retrieval_tools VARCHAR[],
    started_at TIMESTAMP,
    loaded_at TIMESTAMP,
    calls INTEGER,
    input_tokens BIGINT,
    peak_tokens BIGINT,
    wasted_tokens BIGINT,
    cost_usd DOUBLE,
    wasted_usd DOUBLE,
    estimated BOOLEAN,  -- some call has no figure from its provider
    growth BIGINT[],  -- input sizes, thinned for a sparkline
    finding_kinds VARCHAR[],  -- the most important first
    block_ids BIGINT[],  -- by position, then those of the calls' variants
    block_tokens INTEGER[]
);

CREATE TABLE stored_calls (
    run_id VARCHAR,
    call INTEGER,
    call_id VARCHAR,
    thread VARCHAR,
    model VARCHAR,
    dialect VARCHAR,
    fidelity VARCHAR,
    tools_known BOOLEAN,
    gap VARCHAR,
    stated_window BIGINT,
    started_at DOUBLE,
    seconds DOUBLE,
    error VARCHAR,
    finish_reason VARCHAR,
    params VARCHAR,
    layout VARCHAR,  -- JSON: the ranges of input and reply, and the variants
    reply_position INTEGER,  -- of the reply's text
    schema_position INTEGER,  -- of the output schema
    reported_tokens BIGINT,
    estimated_tokens BIGINT,
    input_tokens BIGINT,
    system_tokens BIGINT,
    tools_tokens BIGINT,
    history_tokens BIGINT,
    tool_result_tokens BIGINT,
    retrieval_tokens BIGINT,
    unrecorded_tokens BIGINT,
    cached_tokens BIGINT,
    cache_write_tokens BIGINT,
    long_cache_write_tokens BIGINT,
    output_tokens BIGINT,
    scale DOUBLE,
    resent_tokens BIGINT,
    context_window BIGINT,
    cost_usd DOUBLE,
    resent_rate DOUBLE
);

CREATE TABLE stored_findings (
    run_id VARCHAR,
    place INTEGER,
    kind VARCHAR,
    subject VARCHAR,
    call INTEGER,
    last_call INTEGER,
    tokens BIGINT,
    cost_usd DOUBLE,
    detail VARCHAR,
    rest VARCHAR  -- JSON: the finding's other fields
);

CREATE TABLE stored_facts (
    run_id VARCHAR,
    place INTEGER,
    key VARCHAR,
    "old" VARCHAR,
    "new" VARCHAR,
    call INTEGER,
    until_call INTEGER,
    stale_use BOOLEAN,
    rest VARCHAR  -- JSON: the fact's other fields
);

CREATE TABLE stored_tools (
    run_id VARCHAR,
    tool VARCHAR,
    offered BOOLEAN,
    called INTEGER,
    errors INTEGER,
    retries INTEGER,  -- calls made while its last result was an error
    schema_tokens BIGINT,  -- as billed, over all the calls that sent them
    result_tokens BIGINT
);

-- Lets a load pass over the files that have not changed.
CREATE TABLE loaded_files (
    origin VARCHAR,
    stamp VARCHAR,
    run_ids VARCHAR[],
    rest VARCHAR  -- JSON: the files beside it that were read, and its problems
);

-- Spans and log records received live, kept so that a trace can be read again as it grows.
CREATE TABLE live_records (
    number BIGINT,  -- in order of arrival: about its time, in nanoseconds
    trace_id VARCHAR,
    record_id VARCHAR,
    run_id VARCHAR,  -- once it has been read
    pending BOOLEAN,
    body VARCHAR USING COMPRESSION zstd
);

-- What the user added. Loading and analysis never touch it.

CREATE TABLE labels (run_id VARCHAR, outcome VARCHAR, score DOUBLE, tags MAP(VARCHAR, VARCHAR));

-- Dismissals, scans, replays, cohorts, experiments and settings, each as a JSON document.
CREATE TABLE saved (kind VARCHAR, id VARCHAR, run_id VARCHAR, saved_at TIMESTAMP, body VARCHAR);

-- The views are a public contract: add columns, never remove or rename one.

CREATE VIEW runs AS
SELECT run_id, name, format, model,
       coalesce(labels.outcome, stored_runs.outcome) AS outcome,
       coalesce(labels.score, stored_runs.score) AS score,
       calls, input_tokens, peak_tokens, wasted_tokens, cost_usd, wasted_usd, estimated,
       CASE WHEN labels.tags IS NULL THEN stored_runs.tags ELSE map_concat(stored_runs.tags, labels.tags) END AS tags,
       finding_kinds, growth, started_at, loaded_at, origin, title
FROM stored_runs LEFT JOIN labels USING (run_id);

CREATE VIEW calls AS
SELECT run_id, call, thread, model, reported_tokens, estimated_tokens, input_tokens,
       system_tokens, tools_tokens, history_tokens, tool_result_tokens, retrieval_tokens, unrecorded_tokens,
       cached_tokens, context_window, cost_usd, output_tokens, resent_tokens,
       make_timestamp((started_at * 1e6)::BIGINT) AS started_at, seconds, error, fidelity, call_id
FROM stored_calls;

CREATE VIEW findings AS
SELECT run_id, call, kind, subject, tokens, detail, last_call, cost_usd FROM stored_findings;

-- A value that was changed back is current again, so it is not listed.
CREATE VIEW facts AS
SELECT run_id, key, "old", "new", stale_use, call FROM stored_facts WHERE until_call IS NULL;

CREATE VIEW tools AS SELECT * FROM stored_tools;
