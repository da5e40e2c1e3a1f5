openapi: 3.0.3
info:
  title: Tenure
  version: '1'
  license: {name: Apache-2.0}
  description: |
    Any node answers any request. Reads are linearizable unless they ask otherwise.

    - A JSON body is read whatever its Content-Type. An unknown field or query parameter is `invalid`, and so is a
      wrong method, with the status 405. Replies may gain fields.
    - A write that fails with any code but `outcome_unknown` was not applied.
    - `Tenure-Timeout: 2s` on a request bounds its wait for a leader or a commit. The default is 5s and the most 1m.
    - `Tenure-Revision` on every reply is a recent revision of the store.
    - `Tenure-Cluster` on a reply is the cluster's id. Send it back with a request that goes on from that reply: a
      resumed watch, a later page, a read at a revision, or the retry of a write. A cluster that has since been rebuilt
      or restored then refuses a read as `compacted`, and a write as `request_expired`.
    - `revision`, `from` and `to` in a query, and a rollback's `revision`, may also be an age such as `10m` or `2d`, or an
      RFC 3339 time. A generated client gets the number from `GET /v1/revision`.
    - Paths are decoded once, and never cleaned or redirected.
servers:
  - url: http://127.0.0.1:7420
security:
  - token: []
  - {}
paths:
  /v1/kv/{key}:
    parameters:
      - $ref: '#/components/parameters/keyInPath'
    put:
      operationId: putKey
      summary: Write a key
      parameters:
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/IfMatch'
        - $ref: '#/components/parameters/IfNoneMatch'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody: {$ref: '#/components/requestBodies/Value'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: getKey
      summary: Read a key
      parameters:
        - $ref: '#/components/parameters/revision'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: The value, byte for byte.
          headers:
            ETag: {description: 'The revision that wrote it, in quotes.', schema: {type: string}}
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteKey
      summary: Delete a key, if it exists
      parameters:
        - $ref: '#/components/parameters/forget'
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/IfMatch'
        - $ref: '#/components/parameters/IfNoneMatch'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/DeleteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/kv:
    put:
      operationId: putKeyByQuery
      summary: Write a key that a client would clean in a path
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/IfMatch'
        - $ref: '#/components/parameters/IfNoneMatch'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody: {$ref: '#/components/requestBodies/Value'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: listKeys
      summary: List the keys under a prefix, or read one key
      description: >-
        For the next page, give the last key as `after`, and the first page's `revision`.
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/revision'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: A page or, with `key`, the value.
          content:
            application/json: {schema: {$ref: '#/components/schemas/List'}}
            application/octet-stream: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteKeys
      summary: Delete every key under a prefix, or one key
      description: >-
        The prefix must end in a slash. Each 100,000 keys take one revision.
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/all'
        - $ref: '#/components/parameters/forget'
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/DeleteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/browse:
    get:
      operationId: browse
      summary: List one level of the keys under a prefix, without their values
      description: >-
        Keys that have a slash after the prefix are given once, as a folder that ends at that slash.
        For the next page, give the last entry's key as `after`.
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/EntryList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/search:
    get:
      operationId: searchKeys
      summary: List the keys that contain a text, without their values
      description: It looks at every key that the caller may read. For the next page, give the last key as `after`.
      parameters:
        - {name: contains, in: query, required: true, description: Upper and lower case are the same., schema: {type: string}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/EntryList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/txn:
    post:
      operationId: txn
      summary: Apply a transaction
      description: >-
        At most 100,000 operations, 100,000 conditions and 32 MiB. Each operation sees those before it.
        A failed condition is `precondition_failed` if there is no `else`. A put in either branch that breaks
        a rule is `invalid`.
      parameters:
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Txn'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/TxnResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/batch:
    post:
      operationId: batch
      summary: Apply independent transactions, each with its own result
      description: >-
        At most 1,000 requests, 10,000 operations and 8 MiB, applied in any order. A request that only gets keys is a
        linearizable read, and is `too_large` once the reads before it have returned 8 MiB. The requests that
        write may hold 16 gets in all.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Batch'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/BatchReply'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/history/{key}:
    parameters:
      - $ref: '#/components/parameters/keyInPath'
    get:
      operationId: history
      summary: List a key's changes, newest first
      parameters:
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/deleted'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/before'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/History'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/history:
    get:
      operationId: historyByQuery
      summary: List the changes of a key or a prefix, newest first
      description: >-
        A page goes on past `limit` to the end of its last revision, unless that alone is too large for a page.
        For the next page, give the last event's revision as `before` and its key as `after`.
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/deleted'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/before'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/History'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/revision:
    get:
      operationId: revisionAt
      summary: Find a revision at which a key or a prefix was as at a time
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/at'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/diff:
    get:
      operationId: diff
      summary: List the keys whose values differ between two revisions
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Diff'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/rollback:
    post:
      operationId: rollback
      summary: Make a key or a prefix as it was, in one new revision for each 100,000 keys
      parameters:
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Rollback'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RollbackResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/snapshot:
    get:
      operationId: snapshot
      summary: Stream every key under a prefix, with the Kafka offsets to go on from
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/revision'
        - $ref: '#/components/parameters/items'
        - $ref: '#/components/parameters/ownership'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Snapshot'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/watch:
    get:
      operationId: watch
      summary: Follow keys, or ownership
      description: >-
        Resume only from an event with `last`, or from a PROGRESS line. One follows the backlog, and then
        every 2 s. An error after the start is one ErrorReply line, and the end. A reader that takes
        nothing for 10 s is cut off.
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/entity_type'
        - $ref: '#/components/parameters/owner'
        - $ref: '#/components/parameters/ownership'
        - $ref: '#/components/parameters/owners_only'
        - $ref: '#/components/parameters/after_revision'
        - $ref: '#/components/parameters/initial'
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: One Event a line.
          content:
            application/x-ndjson: {schema: {$ref: '#/components/schemas/Event'}}
            text/event-stream: {schema: {type: string}}
        default: {$ref: '#/components/responses/Error'}
  /v1/rules:
    get:
      operationId: listRules
      summary: List the rules, or with `prefix` read one
      parameters:
        - $ref: '#/components/parameters/prefix'
        - {name: schemas, in: query, description: 'With false, the schemas are left out.', schema: {type: boolean, default: true}}
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {anyOf: [{$ref: '#/components/schemas/RuleList'}, {$ref: '#/components/schemas/Rule'}]}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: setRule
      summary: Give a prefix a rule, in place of any that it has
      description: >-
        The keys that break it already are listed, and stay. A secret rule is a `conflict` while a wider route publishes its prefix.
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Rule'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RuleResult'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: removeRule
      summary: Remove a rule
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/audit:
    get:
      operationId: audit
      summary: List the changes to tokens, routes, rules, settings and members, newest first
      parameters:
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/beforeNumber'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Audit'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/kafka/routes:
    get:
      operationId: listRoutes
      summary: List the routes
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RouteList'}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: setRoute
      summary: Send the keys under a prefix to a topic
      description: >-
        The longest prefix wins, and the topic "" publishes nothing.
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Route'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RouteList'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteRoute
      summary: Remove a route
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RouteList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/kafka/takeover:
    post:
      operationId: takeOver
      summary: Take over the topics of the other cluster that blocks the feed
      parameters:
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateways:
    get:
      operationId: listGateways
      summary: List the gateways that report, and what each has applied
      description: >-
        If the node cannot read the reports it answers `unavailable`, or `conflict` while the feed is off, and never with an empty list.
        A token sees the gateways that mirror keys which it may read, and an error's text only if it may read all of that gateway's keys.
        For the next page, give the last name as `after`.
      parameters:
        - $ref: '#/components/parameters/prefix'
        - {name: state, in: query, description: Only those in this state., schema: {$ref: '#/components/schemas/GatewayState'}}
        - {name: lacking, in: query, description: 'Only those that have yet to apply a change of their keys, and are below this revision. Also those that claim every change, and yet report a failure at this revision or later.', schema: {$ref: '#/components/schemas/Revision'}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/GatewayList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateways/{name}:
    delete:
      operationId: forgetGateway
      summary: Take a gateway off the list
      description: For the admin. One that still runs comes back with its next report.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: object}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/entities:
    get:
      operationId: listEntities
      summary: List entities
      description: >-
        For the next page, give the last entity as `after=TYPE/ID`.
      parameters:
        - $ref: '#/components/parameters/type'
        - $ref: '#/components/parameters/owner'
        - $ref: '#/components/parameters/unowned'
        - {name: contains, in: query, description: 'Only entities whose id contains this text, in upper or lower case.', schema: {type: string}}
        - {name: why, in: query, description: Give each unowned entity its `why`. A page then holds at most 100., schema: {type: boolean}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/EntityList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/entities/{type}/{id}:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
      - $ref: '#/components/parameters/idInPath'
    get:
      operationId: getEntity
      summary: Read an entity
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Entity'}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: declareEntity
      summary: Declare an entity, for its type's pool
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Entity'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteEntity
      summary: Delete an entity with its candidacies
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/entities/{type}/{id}/candidates/{name}:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
      - $ref: '#/components/parameters/idInPath'
      - $ref: '#/components/parameters/nameInPath'
    put:
      operationId: register
      summary: Register a member or a worker as a candidate
      parameters:
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/ephemeral'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Entity'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: withdraw
      summary: Withdraw a candidate
      description: >-
        An owner that withdraws with its own lease has thereby confirmed the handover.
        An owner from the pool hands the entity over, and stays in the pool. Any other
        name that is only in the pool is a conflict.
      parameters:
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Entity'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/entities/{type}/{id}/release:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
      - $ref: '#/components/parameters/idInPath'
    post:
      operationId: release
      summary: Confirm a handover
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Release'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/entities/{type}/{id}/decline:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
      - $ref: '#/components/parameters/idInPath'
    post:
      operationId: decline
      summary: Pass an entity on to another candidate
      description: >-
        Begins a handover, which the holder confirms as usual. The entity comes back
        only when no other candidate can take it, and after 10s. Needs format 2.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Release'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/entities/{type}:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
    post:
      operationId: declareEntities
      summary: Declare up to 1,000 entities of a type
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Declaration'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/entities/{type}/{id}/transfer:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
      - $ref: '#/components/parameters/idInPath'
    post:
      operationId: transfer
      summary: Have an entity handed over to one of its candidates
      description: >-
        A candidate that cannot take it is a `conflict`. A dry run gives a plan.
      parameters:
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Transfer'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {anyOf: [{$ref: '#/components/schemas/Entity'}, {$ref: '#/components/schemas/Plan'}]}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/pools/{type}:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
    get:
      operationId: getPool
      summary: Read a type's pool, which may be empty
      description: A type that has no entities, pool or policy is `not_found`.
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Pool'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/pools/{type}/{name}:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
      - $ref: '#/components/parameters/nameInPath'
    put:
      operationId: joinPool
      summary: Make a member or a worker a candidate for every entity of a type
      description: >-
        One that is in the pool keeps its place, and takes the new share.
      parameters:
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/ephemeral'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Share'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: leavePool
      summary: Take a member or a worker out of a pool
      description: >-
        What it owns through the pool is handed over.
      parameters:
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/drains:
    get:
      operationId: listDrains
      summary: List the drains in force
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/DrainList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/drains/{name}:
    parameters:
      - $ref: '#/components/parameters/nameInPath'
    get:
      operationId: getDrain
      summary: Follow a drain
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: drain
      summary: Move everything off a member or a worker, and give it nothing more
      description: >-
        It answers once the drain has begun. A dry run gives a plan.
      parameters:
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DrainRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {anyOf: [{$ref: '#/components/schemas/WriteResult'}, {$ref: '#/components/schemas/Plan'}]}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: undrain
      summary: End a drain
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/rebalance:
    get:
      operationId: getRebalance
      summary: Follow a type's latest rebalance
      parameters:
        - $ref: '#/components/parameters/requiredType'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Rebalance'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: rebalance
      summary: Even out a type's load
      description: >-
        It answers once the rebalance has begun. A dry run gives a plan.
      parameters:
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/RebalanceRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {anyOf: [{$ref: '#/components/schemas/WriteResult'}, {$ref: '#/components/schemas/Plan'}]}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: stopRebalance
      summary: Have a rebalance begin no more handovers
      parameters:
        - $ref: '#/components/parameters/requiredType'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/types:
    get:
      operationId: listTypes
      summary: List the types that have entities, with their counts
      parameters:
        - {name: unowned, in: query, description: Only types with an entity that nobody holds., schema: {type: boolean}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/TypeList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/moves:
    get:
      operationId: listMoves
      summary: List a type's newest changes of owner, newest first
      description: For older ones than a page holds, watch from `oldest_revision`.
      parameters:
        - $ref: '#/components/parameters/requiredType'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/MoveList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/spread:
    get:
      operationId: getSpread
      summary: Count a type's entities by owner
      description: >-
        The candidates that own nothing are listed too. For the next page, give the last name as `after`.
      parameters:
        - $ref: '#/components/parameters/requiredType'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Spread'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/policies:
    get:
      operationId: listPolicies
      summary: List the policies that have been set
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/PolicyList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/policies/{type}:
    parameters:
      - $ref: '#/components/parameters/typeInPath'
    get:
      operationId: getPolicy
      summary: Read a type's policy
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: setPolicy
      summary: Set a type's policy
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default: {$ref: '#/components/responses/Error'}
  /restconf/operational/entity-owners:entity-owners:
    get:
      operationId: entityOwners
      summary: Read every entity in OpenDaylight's form
      description: >-
        A final slash is allowed.
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/EntityOwners'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/workers:
    post:
      operationId: openWorker
      summary: Open a lease for a worker
      description: >-
        A name whose lease still runs is `conflict`, with Retry-After.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/WorkerRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Lease'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: listWorkers
      summary: List the workers
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WorkerList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/workers/{name}:
    parameters:
      - $ref: '#/components/parameters/nameInPath'
    get:
      operationId: getWorker
      summary: Read a worker
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Worker'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: removeWorker
      summary: Remove a worker with its candidacies
      parameters:
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/workers/{name}/renew:
    parameters:
      - $ref: '#/components/parameters/nameInPath'
    post:
      operationId: renew
      summary: Renew a lease
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/RenewRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Renewal'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/workers/{name}/stop:
    parameters:
      - $ref: '#/components/parameters/nameInPath'
    post:
      operationId: stop
      summary: End a lease, and keep the lasting candidacies
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Stop'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/members:
    get:
      operationId: listMembers
      summary: List the members
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/MemberList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/members/{name}:
    parameters:
      - $ref: '#/components/parameters/nameInPath'
    delete:
      operationId: removeMember
      summary: Remove a member for good
      description: >-
        Refused unless a majority of the voters that would remain answers.
      parameters:
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/members/{name}/leave:
    parameters:
      - $ref: '#/components/parameters/nameInPath'
    post:
      operationId: leave
      summary: Have a running member hand over, leave for good and stop
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/settings:
    get:
      operationId: getSettings
      summary: Read the replicated settings
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Settings'}}}
        default: {$ref: '#/components/responses/Error'}
    patch:
      operationId: changeSettings
      summary: Change the settings that are given
      parameters:
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Settings'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Settings'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/tokens:
    post:
      operationId: createToken
      summary: Create an API token
      description: >-
        It works on every node once this has returned. A request with an Idempotency-Key or a request id must bring its own `secret`.
      parameters:
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/TokenRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/CreatedToken'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: listTokens
      summary: List the API tokens, without their secrets
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/TokenList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/tokens/{name}:
    parameters:
      - {name: name, in: path, required: true, description: A token's name., schema: {type: string}}
    delete:
      operationId: revokeToken
      summary: Revoke an API token, and end its watches
      parameters:
        - $ref: '#/components/parameters/Message'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/RequestID'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/WriteResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/whoami:
    get:
      operationId: whoami
      summary: Read the name and the scope of the caller's own token
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Identity'}}}
        default: {$ref: '#/components/responses/Error'}
  /debug/pprof/{name}:
    parameters:
      - {name: name, in: path, required: true, description: '`profile` for the CPU, or `heap`, `allocs`, `goroutine` or another of the Go runtime.', schema: {type: string}}
    get:
      operationId: profile
      summary: Profile this node, for go tool pprof
      parameters:
        - {name: seconds, in: query, description: How long to profile the CPU., schema: {type: integer, format: int64, minimum: 1, maximum: 60, default: 30}}
        - {name: debug, in: query, description: With 1 or 2 the profile is text., schema: {type: integer, format: int64}}
      responses:
        '200':
          description: OK
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/hash:
    get:
      operationId: hash
      summary: Digest this node's state, to compare it with another's at the same index
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/StateHash'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/backup:
    get:
      operationId: backup
      summary: Stream the whole state at one revision, for `tenure restore`
      description: A transfer that is cut short can still end in status 200. `tenure restore --dry-run` checks a file.
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/status:
    get:
      operationId: status
      summary: Read what this node knows, with or without a quorum
      parameters:
        - $ref: '#/components/parameters/consistency'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Error'}
  /metrics:
    get:
      operationId: metrics
      summary: Read this node's Prometheus metrics
      responses:
        '200':
          description: OK
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Error'}
  /healthz:
    get:
      operationId: healthz
      security: []
      summary: Check that the node is alive
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Probe'}}}
        default: {$ref: '#/components/responses/Error'}
  /readyz:
    get:
      operationId: readyz
      security: []
      summary: Check that the node is a member, has a leader and has caught up
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Probe'}}}
        default: {$ref: '#/components/responses/Error'}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed if the node has --admin-token-file. docs/security.md says what each route asks of a token.
  parameters:
    keyInPath:
      name: key
      in: path
      required: true
      description: All the rest of the path, with a leading slash added if it has none. UTF-8 without control characters, at most 1,024 bytes.
      schema: {type: string}
    typeInPath:
      name: type
      in: path
      required: true
      description: An entity type. It may not hold a slash.
      schema: {type: string}
    idInPath:
      name: id
      in: path
      required: true
      description: An entity's id. A slash in it is percent-encoded.
      schema: {type: string}
    nameInPath:
      name: name
      in: path
      required: true
      description: A member or a worker.
      schema: {type: string}
    key:
      name: key
      in: query
      description: One key.
      schema: {type: string}
    prefix:
      name: prefix
      in: query
      description: The start of the keys. A read defaults to `/`.
      schema: {type: string}
    after:
      name: after
      in: query
      description: Where the page before ended.
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: The most that a page holds. The default is 1,000 and the most 10,000. A page also ends at 8 MiB.
      schema: {type: integer, format: int64, minimum: 0}
    revision:
      name: revision
      in: query
      description: Read the past. A revision that is no longer kept is `compacted`.
      schema: {type: integer, format: int64, minimum: 0}
    consistency:
      name: consistency
      in: query
      description: With `stale` the node answers from its own state, even without a leader, once it has caught up after its start.
      schema: {type: string, enum: [linearizable, stale]}
    ttl:
      name: ttl
      in: query
      description: The key is deleted after this time, of at least a second, unless it is written again.
      schema: {type: string, example: 30s}
    lease:
      name: lease
      in: query
      description: A lease's id. A key is deleted when its lease ends.
      schema: {type: string}
    all:
      name: all
      in: query
      description: Required to delete the prefix `/`.
      schema: {type: boolean}
    before:
      name: before
      in: query
      description: Only changes before this revision.
      schema: {type: integer, format: int64, minimum: 0}
    beforeNumber:
      name: before
      in: query
      description: Only records below this number.
      schema: {type: integer, format: int64, minimum: 0}
    since:
      name: since
      in: query
      description: Only changes after this revision, age or RFC 3339 time.
      schema: {type: string}
    at:
      name: at
      in: query
      description: An age such as `10m` or `2d`, or an RFC 3339 time. Required.
      schema: {type: string}
    deleted:
      name: deleted
      in: query
      description: Only the last DELETE of each key that no longer exists.
      schema: {type: boolean}
    forget:
      name: forget
      in: query
      description: Erase the history of the keys too.
      schema: {type: boolean}
    from:
      name: from
      in: query
      description: The revision to compare with. Required.
      schema: {type: integer, format: int64, minimum: 0}
    to:
      name: to
      in: query
      description: The other revision. The default is the newest.
      schema: {type: integer, format: int64, minimum: 0}
    dry_run:
      name: dry_run
      in: query
      description: Say what would change, and change nothing.
      schema: {type: boolean}
    items:
      name: items
      in: query
      description: With false, leave out the keys.
      schema: {type: boolean}
    ownership:
      name: ownership
      in: query
      description: Every entity, member and worker.
      schema: {type: boolean}
    entity_type:
      name: entity_type
      in: query
      description: Only entities of this type.
      schema: {type: string}
    type:
      name: type
      in: query
      description: Only entities of this type.
      schema: {type: string}
    owner:
      name: owner
      in: query
      description: Only this owner's entities.
      schema: {type: string}
    after_revision:
      name: after_revision
      in: query
      description: Resume after this revision. The default is now.
      schema: {type: integer, format: int64, minimum: 0}
    owners_only:
      name: owners_only
      in: query
      description: Of ownership, send only OWNER_CHANGED and OWNER_RELEASING.
      schema: {type: boolean}
    initial:
      name: initial
      in: query
      description: First restate what is there now, in events marked `resync`.
      schema: {type: boolean}
    format:
      name: format
      in: query
      description: With `sse`, or an Accept header of text/event-stream, send server-sent events.
      schema: {type: string, enum: [json, sse]}
    requiredType:
      name: type
      in: query
      required: true
      description: The type of the entities.
      schema: {type: string}
    unowned:
      name: unowned
      in: query
      description: Only entities that nobody holds.
      schema: {type: boolean}
    ephemeral:
      name: ephemeral
      in: query
      description: The candidacy ends with the process that holds `lease`.
      schema: {type: boolean}
    IfMatch:
      name: If-Match
      in: header
      description: Write only if the key was last written at this revision (in quotes; 0 is absent) or, with `*`, exists.
      schema: {type: string}
    IfNoneMatch:
      name: If-None-Match
      in: header
      description: With `*`, write only if the key does not exist.
      schema: {type: string}
    Message:
      name: Tenure-Message
      in: header
      description: Why the write was made, for the history or the audit log. Percent-encoded UTF-8 of at most 1,024 bytes.
      schema: {type: string}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: A repeat under the same key gets the first result, and is not applied again. Keys are remembered for 24 hours,
        or until 100,000 newer ones or 32 MiB of newer results.
      schema: {type: string, maxLength: 255}
    RequestID:
      name: Tenure-Request-Id
      in: header
      description: A revision seen before the first attempt, a dot, and 32 random hex digits. It serves as an Idempotency-Key does,
        but an id that may have been forgotten is `request_expired`, so no retry is ever applied twice.
      schema: {type: string, pattern: '^[0-9]+\.[0-9a-f]{32}$'}
  requestBodies:
    Value:
      description: Any bytes, at most 512 KiB.
      content: {application/octet-stream: {schema: {type: string, format: binary}}}
  responses:
    Error:
      description: |
        `invalid` 400, `unauthorized` 401, `forbidden` 403, `not_found` 404, `conflict` and `request_expired` 409,
        `compacted` and `lease_lost` 410, `precondition_failed` 412, `too_large` 413, `overloaded` 429, `no_leader` and `unavailable` 503,
        `outcome_unknown` 504, `quota_exceeded` 507.
      content: {application/json: {schema: {$ref: '#/components/schemas/ErrorReply'}}}
  schemas:
    Revision: {type: integer, format: int64, minimum: 0, maximum: 9007199254740991}
    Duration: {type: string, example: 10s}
    Text: {type: string, description: 'A value that is UTF-8 with no control character but tab, CR and LF.'}
    Binary: {type: string, format: byte, description: Any other value.}
    Liveness: {type: string, enum: [alive, unreachable, removed]}
    Reason: {type: string, description: 'Why the owner changed, such as registered, returned, withdrawn, declined, unreachable, stopped, restarted, removed, deleted, declared, room, transferred, drained or rebalanced.'}
    ErrorReply:
      type: object
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/Error'}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, enum: [invalid, unauthorized, forbidden, not_found, conflict, request_expired, compacted, lease_lost, precondition_failed, too_large, overloaded, no_leader, unavailable, outcome_unknown, quota_exceeded]}
        message: {type: string}
        oldest_revision: {$ref: '#/components/schemas/Revision'}
        retry_after: {$ref: '#/components/schemas/Duration'}
    WriteResult:
      type: object
      required: [revision]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
    DeleteResult:
      type: object
      required: [revision, deleted]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        deleted: {type: integer, format: int64}
    Item:
      type: object
      required: [key, revision]
      properties:
        key: {type: string}
        value: {$ref: '#/components/schemas/Text'}
        value_base64: {$ref: '#/components/schemas/Binary'}
        revision: {$ref: '#/components/schemas/Revision'}
        create_revision: {$ref: '#/components/schemas/Revision'}
        version: {$ref: '#/components/schemas/KeyVersion'}
        spelling: {$ref: '#/components/schemas/Spelling'}
        leased: {type: boolean, description: The key is deleted when its lease or its TTL ends.}
    KeyVersion:
      type: integer
      format: int64
      description: Counts a key's writes since it was created. Like `create_revision`, it is absent from a value that was written in format 1.
    Spelling:
      type: string
      enum: [slash, bare]
      description: Whether a key that was created through the etcd API had its leading slash. Other keys answer to both spellings.
    List:
      type: object
      required: [revision, items, more]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        items: {type: array, items: {$ref: '#/components/schemas/Item'}}
        more: {type: boolean}
    Entry:
      type: object
      description: A folder has no size and no revision.
      required: [key]
      properties:
        key: {type: string}
        folder: {type: boolean}
        size: {type: integer, format: int64, description: The value's length in bytes.}
        revision: {$ref: '#/components/schemas/Revision'}
    EntryList:
      type: object
      required: [revision, entries, more]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}
        more: {type: boolean}
    Txn:
      type: object
      properties:
        if: {type: array, items: {$ref: '#/components/schemas/Condition'}}
        then: {type: array, items: {$ref: '#/components/schemas/Op'}}
        else: {type: array, items: {$ref: '#/components/schemas/Op'}}
    Condition:
      type: object
      description: A key with one of revision (0 is absent), value and exists; or an entity with its fencing token.
      properties:
        key: {type: string}
        revision: {$ref: '#/components/schemas/Revision'}
        value: {$ref: '#/components/schemas/Text'}
        value_base64: {$ref: '#/components/schemas/Binary'}
        exists: {type: boolean}
        entity_type: {type: string}
        entity_id: {type: string}
        fencing_token: {$ref: '#/components/schemas/Revision'}
    Op:
      type: object
      required: [op, key]
      properties:
        op: {type: string, enum: [put, delete, get]}
        key: {type: string}
        value: {$ref: '#/components/schemas/Text'}
        value_base64: {$ref: '#/components/schemas/Binary'}
        lease: {type: string}
        ttl: {type: string, example: 30s, description: 'In a put, has the key deleted after that time, unless it is written again.'}
        spelling: {$ref: '#/components/schemas/Spelling'}
    TxnResult:
      type: object
      required: [succeeded, revision, results]
      properties:
        succeeded: {type: boolean}
        revision: {$ref: '#/components/schemas/Revision'}
        results: {type: array, items: {$ref: '#/components/schemas/OpResult'}}
    OpResult:
      type: object
      description: The field `found` says that the key existed before the operation.
      required: [op, key, found]
      properties:
        op: {type: string, enum: [put, delete, get]}
        key: {type: string}
        found: {type: boolean}
        value: {$ref: '#/components/schemas/Text'}
        value_base64: {$ref: '#/components/schemas/Binary'}
        revision: {$ref: '#/components/schemas/Revision'}
    Batch:
      type: object
      required: [requests]
      properties:
        requests: {type: array, items: {$ref: '#/components/schemas/BatchRequest'}}
    BatchRequest:
      type: object
      description: A transaction, with what would be its Tenure-Request-Id and Idempotency-Key.
      properties:
        if: {type: array, items: {$ref: '#/components/schemas/Condition'}}
        then: {type: array, items: {$ref: '#/components/schemas/Op'}}
        else: {type: array, items: {$ref: '#/components/schemas/Op'}}
        request_id: {type: string}
        idempotency_key: {type: string}
    BatchReply:
      type: object
      required: [results]
      properties:
        results: {type: array, items: {oneOf: [{$ref: '#/components/schemas/TxnResult'}, {$ref: '#/components/schemas/ErrorReply'}]}}
    Event:
      type: object
      description: A change, as docs/kafka.md describes it. Skip the types that you do not know.
      required: [type, revision, index]
      properties:
        type: {type: string}
        key: {type: string}
        value: {$ref: '#/components/schemas/Text'}
        value_base64: {$ref: '#/components/schemas/Binary'}
        create_revision: {$ref: '#/components/schemas/Revision'}
        version: {$ref: '#/components/schemas/KeyVersion'}
        spelling: {$ref: '#/components/schemas/Spelling'}
        key_revision: {$ref: '#/components/schemas/Revision'}
        author: {type: string, description: 'In a history, the name of the token that made the change.'}
        message: {type: string, description: 'In a history, what the writer said of the change.'}
        created: {type: boolean, description: 'In a history, marks a PUT that is known to have created the key.'}
        moved_to: {type: string}
        entity_type: {type: string}
        entity_id: {type: string}
        owner: {type: string}
        previous_owner: {type: string}
        fencing_token: {$ref: '#/components/schemas/Revision'}
        reason: {$ref: '#/components/schemas/Reason'}
        candidate: {type: string}
        weight: {type: integer, format: int64}
        capacity: {type: integer, format: int64}
        name: {type: string}
        status: {$ref: '#/components/schemas/Liveness'}
        voter: {type: boolean}
        revision: {$ref: '#/components/schemas/Revision'}
        index: {type: integer, format: int64}
        time: {type: string, format: date-time}
        resync: {type: boolean}
        last: {type: boolean}
    History:
      type: object
      required: [events, more, oldest_revision]
      properties:
        events: {type: array, items: {$ref: '#/components/schemas/Event'}}
        more: {type: boolean}
        partial: {type: boolean, description: More events of the last one's revision follow.}
        oldest_revision: {$ref: '#/components/schemas/Revision'}
    Change:
      type: object
      description: A side is null where the key is absent.
      required: [key, before, after]
      properties:
        key: {type: string}
        before: {nullable: true, allOf: [{$ref: '#/components/schemas/Item'}]}
        after: {nullable: true, allOf: [{$ref: '#/components/schemas/Item'}]}
    Diff:
      type: object
      required: [from, to, changes, more]
      properties:
        from: {$ref: '#/components/schemas/Revision'}
        to: {$ref: '#/components/schemas/Revision'}
        changes: {type: array, items: {$ref: '#/components/schemas/Change'}}
        more: {type: boolean}
    Rollback:
      type: object
      description: Give a key, or a prefix that ends in a slash.
      required: [revision]
      properties:
        key: {type: string}
        prefix: {type: string}
        revision: {$ref: '#/components/schemas/Revision'}
    RollbackResult:
      type: object
      required: [revision, changed]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        changed: {type: integer, format: int64}
        changes: {type: array, items: {$ref: '#/components/schemas/Change'}}
    Rule:
      type: object
      properties:
        prefix: {type: string}
        schema: {description: A JSON Schema that each value must satisfy. At most 256 KiB.}
        key_patterns: {type: array, items: {type: string}, description: One of these RE2 expressions must match all of a key after the prefix.}
        secret: {type: boolean, description: The CLI and the console mask the values.}
        revision: {$ref: '#/components/schemas/Revision'}
    RuleList:
      type: object
      required: [revision, rules]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        rules: {type: array, items: {$ref: '#/components/schemas/Rule'}}
    RuleResult:
      type: object
      required: [revision, broken, violations]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        broken: {type: integer, format: int64, description: How many keys break the rule. The first 1000 are listed.}
        violations: {type: array, items: {$ref: '#/components/schemas/Violation'}}
        unchecked: {type: integer, format: int64, description: How many keys there was no time to check.}
    Violation:
      type: object
      required: [key, reason]
      properties:
        key: {type: string}
        reason: {type: string}
    AuditRecord:
      type: object
      required: [number, revision, time, action]
      properties:
        number: {type: integer, format: int64}
        revision: {$ref: '#/components/schemas/Revision'}
        time: {type: string, format: date-time}
        author: {type: string}
        message: {type: string}
        action: {type: string, description: Such as token_created or rule_set. Skip those that you do not know.}
        subject: {type: string}
        detail: {type: string}
    Audit:
      type: object
      required: [records, more]
      properties:
        records: {type: array, items: {$ref: '#/components/schemas/AuditRecord'}}
        more: {type: boolean}
    Snapshot:
      type: object
      description: Consume from the offsets (a topic that is not listed, from its start), and skip the revisions up to this one.
      required: [revision, cluster, topic, routes, epoch, offsets, items]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        cluster: {type: string}
        topic: {type: string}
        routes: {type: array, items: {$ref: '#/components/schemas/Route'}}
        epoch: {type: string}
        offsets: {type: object, additionalProperties: {type: array, items: {type: integer, format: int64}}}
        items: {type: array, items: {$ref: '#/components/schemas/Item'}}
        ownership: {type: array, items: {$ref: '#/components/schemas/Event'}}
    Route:
      type: object
      required: [topic]
      properties:
        prefix: {type: string}
        topic: {type: string}
        compact: {type: boolean}
    RouteList:
      type: object
      required: [revision, routes]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        routes: {type: array, items: {$ref: '#/components/schemas/Route'}}
    Entity:
      type: object
      description: While it is releasing, the old owner is still named and its token still holds.
      required: [type, id, state, owner, fencing_token, candidates]
      properties:
        type: {type: string}
        id: {type: string}
        state: {type: string, enum: [owned, releasing, unowned]}
        owner: {type: string}
        fencing_token: {$ref: '#/components/schemas/Revision'}
        reason: {$ref: '#/components/schemas/Reason'}
        candidates: {type: array, items: {$ref: '#/components/schemas/Candidate'}}
        successor: {type: string, description: Whom the handover under way is meant for.}
        declared: {type: boolean}
        why: {type: string, description: 'Why the owner has it, or why nobody does. A list has this only if asked, and never has the pool among the candidates.'}
    Candidate:
      type: object
      required: [name, status]
      properties:
        pool: {type: boolean, description: It stands only through the pool.}
        obstacle: {type: string, description: 'In a read of one entity, `drained` or `at capacity` for one that is alive and yet cannot take it.'}
        name: {type: string}
        status: {$ref: '#/components/schemas/Liveness'}
    EntityList:
      type: object
      required: [revision, entities, more]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        entities: {type: array, items: {$ref: '#/components/schemas/Entity'}}
        more: {type: boolean}
    MoveList:
      type: object
      required: [revision, moves, more, oldest_revision]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        moves: {type: array, items: {$ref: '#/components/schemas/Event'}}
        more: {type: boolean}
        oldest_revision: {$ref: '#/components/schemas/Revision'}
    Census:
      type: object
      required: [type, entities, unowned]
      properties:
        type: {type: string}
        entities: {type: integer, format: int64}
        unowned: {type: integer, format: int64}
    TypeList:
      type: object
      required: [revision, types, more]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        types: {type: array, items: {$ref: '#/components/schemas/Census'}}
        more: {type: boolean}
    Load:
      type: object
      description: Only one that is in the type's pool has a weight.
      required: [name, status, owned]
      properties:
        name: {type: string}
        status: {$ref: '#/components/schemas/Liveness'}
        owned: {type: integer, format: int64, description: What it is handing over does not count.}
        weight: {type: integer, format: int64}
        capacity: {type: integer, format: int64}
        drained: {type: boolean}
    Spread:
      type: object
      required: [revision, type, entities, unowned, owners, more]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        type: {type: string}
        entities: {type: integer, format: int64}
        unowned: {type: integer, format: int64}
        owners: {type: array, items: {$ref: '#/components/schemas/Load'}}
        more: {type: boolean}
    Release:
      type: object
      required: [lease, fencing_token]
      properties:
        lease: {type: string}
        fencing_token: {$ref: '#/components/schemas/Revision'}
    Policy:
      type: object
      properties:
        type: {type: string}
        strategy: {type: string, example: least-loaded, default: first}
        delay: {$ref: '#/components/schemas/Duration'}
        rebalance_after: {$ref: '#/components/schemas/Duration'}
    PolicyList:
      type: object
      required: [revision, policies]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        policies: {type: array, items: {$ref: '#/components/schemas/Policy'}}
    EntityID:
      type: object
      required: [type, id]
      properties:
        type: {type: string}
        id: {type: string}
    Declaration:
      type: object
      required: [ids]
      properties:
        ids: {type: array, minItems: 1, maxItems: 1000, items: {type: string}}
    Transfer:
      type: object
      required: [to]
      properties:
        to: {type: string}
    Share:
      type: object
      properties:
        weight: {type: integer, format: int64, minimum: 1, maximum: 1000000, default: 1}
        capacity: {type: integer, format: int64, minimum: 1, description: Leave it out for no limit.}
    Pool:
      type: object
      required: [revision, type, entities, unowned, candidates]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        type: {type: string}
        entities: {type: integer, format: int64}
        unowned: {type: integer, format: int64}
        candidates: {type: array, items: {$ref: '#/components/schemas/PoolCandidate'}}
    PoolCandidate:
      type: object
      required: [name, status, weight, owned]
      properties:
        name: {type: string}
        status: {$ref: '#/components/schemas/Liveness'}
        weight: {type: integer, format: int64}
        capacity: {type: integer, format: int64}
        owned: {type: integer, format: int64}
        drained: {type: boolean}
    MaxMoves: {type: integer, format: int64, maximum: 1000, default: 100, description: How many handovers may be under way at once.}
    DrainRequest:
      type: object
      properties:
        max_moves: {$ref: '#/components/schemas/MaxMoves'}
    Drain:
      type: object
      required: [name, state, moved, remaining]
      properties:
        name: {type: string}
        state: {type: string, enum: [draining, stuck, drained]}
        moved: {type: integer, format: int64, description: Entities that have moved.}
        remaining: {type: integer, format: int64, description: 'Entities that the name still holds, those on their way included.'}
        stuck: {type: array, description: 'The first 1,000 entities that have nowhere to go.', items: {$ref: '#/components/schemas/EntityID'}}
        stuck_count: {type: integer, format: int64}
        why: {type: string, description: Why the first of the stuck entities has nowhere to go.}
    DrainList:
      type: object
      required: [revision, drains]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        drains: {type: array, items: {$ref: '#/components/schemas/Drain'}}
    RebalanceRequest:
      type: object
      required: [type]
      properties:
        type: {type: string}
        max_moves: {$ref: '#/components/schemas/MaxMoves'}
    Rebalance:
      type: object
      required: [type, running, moved]
      properties:
        type: {type: string}
        running: {type: boolean}
        moved: {type: integer, format: int64, description: Handovers that have ended.}
        moving: {type: integer, format: int64, description: Handovers that are under way.}
    Plan:
      type: object
      required: [revision, moves, move_count]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        moves: {type: array, description: 'The first 100,000.', items: {$ref: '#/components/schemas/Move'}}
        move_count: {type: integer, format: int64}
        stuck: {type: array, description: 'The first 1,000 entities that have nowhere to go.', items: {$ref: '#/components/schemas/EntityID'}}
        stuck_count: {type: integer, format: int64}
    Move:
      type: object
      required: [type, id, from, to]
      properties:
        type: {type: string}
        id: {type: string}
        from: {type: string}
        to: {type: string}
    EntityOwners:
      type: object
      required: [entity-owners]
      properties:
        entity-owners: {type: object, required: [entity-type], properties: {entity-type: {type: array, items: {$ref: '#/components/schemas/RestconfType'}}}}
    RestconfType:
      type: object
      required: [type, entity]
      properties:
        type: {type: string}
        entity: {type: array, items: {$ref: '#/components/schemas/RestconfEntity'}}
    RestconfEntity:
      type: object
      required: [id, candidate, owner]
      properties:
        id: {type: string}
        candidate: {type: array, items: {type: object, properties: {name: {type: string}}}}
        owner: {type: string}
    WorkerRequest:
      type: object
      description: The TTL is 1s to 60s, by default 10s. An unreachable worker is removed after 24h by default, and never with 0s.
      required: [name]
      properties:
        name: {type: string}
        ttl: {$ref: '#/components/schemas/Duration'}
        remove_after: {$ref: '#/components/schemas/Duration'}
    Lease:
      type: object
      required: [name, lease, ttl]
      properties:
        name: {type: string}
        lease: {type: string}
        ttl: {$ref: '#/components/schemas/Duration'}
    RenewRequest:
      type: object
      required: [lease]
      properties:
        lease: {type: string}
        seen: {$ref: '#/components/schemas/Revision'}
        incremental: {type: boolean, description: Allows a reply with `changes` in place of the whole lists.}
    Stop:
      type: object
      required: [lease]
      properties:
        lease: {type: string}
    Renewal:
      type: object
      description: The times count from when the request was sent. The lists are whole, and left out only if seen has reached changed, or the reply has changes.
      required: [changed, renew_in_ms, valid_for_ms]
      properties:
        changed: {$ref: '#/components/schemas/Revision'}
        renew_in_ms: {type: integer, format: int64}
        valid_for_ms: {type: integer, format: int64}
        owned: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        releasing: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        changes: {$ref: '#/components/schemas/GrantChanges'}
    GrantChanges:
      type: object
      description: How each entity stands whose grant has changed since seen. The others stand as they did.
      properties:
        owned: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        releasing: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        lost: {type: array, items: {$ref: '#/components/schemas/EntityID'}}
    Grant:
      type: object
      required: [type, id, fencing_token]
      properties:
        type: {type: string}
        id: {type: string}
        fencing_token: {$ref: '#/components/schemas/Revision'}
    Worker:
      type: object
      required: [name, status, ttl, remove_after, owned]
      properties:
        name: {type: string}
        status: {$ref: '#/components/schemas/Liveness'}
        ttl: {$ref: '#/components/schemas/Duration'}
        remove_after: {$ref: '#/components/schemas/Duration'}
        owned: {type: integer, format: int64}
    WorkerList:
      type: object
      required: [revision, workers, more]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        workers: {type: array, items: {$ref: '#/components/schemas/Worker'}}
        more: {type: boolean}
    Member:
      type: object
      required: [name, status, voter, version]
      properties:
        name: {type: string}
        status: {$ref: '#/components/schemas/Liveness'}
        voter: {type: boolean}
        version: {type: string}
        endpoint: {type: string}
    MemberList:
      type: object
      required: [revision, members]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        members: {type: array, items: {$ref: '#/components/schemas/Member'}}
    Settings:
      type: object
      properties:
        change_log_bytes: {type: integer, format: int64}
        change_log_max_bytes: {type: integer, format: int64}
        history_bytes: {type: integer, format: int64}
        quota_bytes: {type: integer, format: int64}
        max_worker_ttl: {$ref: '#/components/schemas/Duration'}
    Usage:
      type: object
      required: [store_bytes, quota_bytes, change_log_bytes, change_log_max_bytes]
      properties:
        store_bytes: {type: integer, format: int64}
        quota_bytes: {type: integer, format: int64}
        change_log_bytes: {type: integer, format: int64}
        change_log_max_bytes: {type: integer, format: int64}
        history_bytes: {type: integer, format: int64}
        history_max_bytes: {type: integer, format: int64}
        history_held_bytes: {type: integer, format: int64, description: What recent deletes and large writes keep on top of history_bytes.}
    Prefixes: {type: array, items: {type: string}, description: Key prefixes. Each ends in a slash.}
    Types: {type: array, items: {type: string}, description: 'Entity types, or * for all.'}
    TokenRequest:
      type: object
      description: What a token may write, it may read. At most 100 prefixes and types in all.
      required: [name]
      properties:
        name: {type: string}
        read: {$ref: '#/components/schemas/Prefixes'}
        write: {$ref: '#/components/schemas/Prefixes'}
        read_types: {$ref: '#/components/schemas/Types'}
        write_types: {$ref: '#/components/schemas/Types'}
        secret: {type: string, pattern: '^tenure_[0-9A-Za-z]{26,128}$', description: 'A random secret of your own, if the node is not to make one.'}
    CreatedToken:
      type: object
      required: [name, secret, revision]
      properties:
        name: {type: string}
        secret: {type: string}
        revision: {$ref: '#/components/schemas/Revision'}
    Token:
      type: object
      required: [name, revision, time]
      properties:
        name: {type: string}
        read: {$ref: '#/components/schemas/Prefixes'}
        write: {$ref: '#/components/schemas/Prefixes'}
        read_types: {$ref: '#/components/schemas/Types'}
        write_types: {$ref: '#/components/schemas/Types'}
        revision: {$ref: '#/components/schemas/Revision'}
        time: {type: string, format: date-time}
    Identity:
      type: object
      description: Where no token is asked for, the caller is an admin whose name is "".
      required: [name, admin]
      properties:
        name: {type: string}
        admin: {type: boolean}
        read: {$ref: '#/components/schemas/Prefixes'}
        write: {$ref: '#/components/schemas/Prefixes'}
        read_types: {$ref: '#/components/schemas/Types'}
        write_types: {$ref: '#/components/schemas/Types'}
    TokenList:
      type: object
      required: [revision, tokens]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        tokens: {type: array, items: {$ref: '#/components/schemas/Token'}}
    StateHash:
      type: object
      required: [index, revision, hash]
      properties:
        index: {type: integer, format: int64}
        revision: {$ref: '#/components/schemas/Revision'}
        hash: {type: string}
    Status:
      type: object
      required: [name, version, cluster, leader, term, revision, oldest_revision, snapshot_index, keys, usage, kafka]
      properties:
        name: {type: string}
        version: {type: string}
        cluster: {type: string}
        format: {type: integer, format: int64, description: The format of the log and the snapshots that the cluster writes.}
        leader: {type: string}
        term: {type: integer, format: int64}
        revision: {$ref: '#/components/schemas/Revision'}
        oldest_revision: {$ref: '#/components/schemas/Revision'}
        snapshot_index: {type: integer, format: int64}
        loading: {type: boolean, description: "Set until the node has caught up once since it started. Its revision, keys and usage are then less than what it holds."}
        keys: {type: integer, format: int64}
        usage: {$ref: '#/components/schemas/Usage'}
        kafka: {$ref: '#/components/schemas/FeedStatus'}
        problems: {type: array, items: {type: string}}
    GatewayState: {type: string, enum: [current, behind, failed, silent]}
    Gateway:
      type: object
      description: A gateway's last report. It comes from outside the cluster, so show its strings as text.
      required: [name, instance, cluster, prefixes, revision, applied_revision, state, error, reported]
      properties:
        name: {type: string}
        instance: {type: string, description: New at each start.}
        cluster: {type: string, description: The one that the revisions come from.}
        prefixes: {type: array, items: {type: string}}
        revision: {$ref: '#/components/schemas/Revision'}
        applied_revision: {$ref: '#/components/schemas/Revision'}
        failed_revision: {$ref: '#/components/schemas/Revision'}
        state: {$ref: '#/components/schemas/GatewayState'}
        error: {type: string}
        reported: {type: string, format: date-time}
        duplicate: {type: boolean, description: Another running gateway has the same name. Each is listed.}
    GatewayList:
      type: object
      required: [revision, gateways, more, counts]
      properties:
        revision: {$ref: '#/components/schemas/Revision'}
        gateways: {type: array, items: {$ref: '#/components/schemas/Gateway'}}
        more: {type: boolean}
        counts:
          type: object
          description: All the gateways of the prefix, whatever the page, `state` and `lacking`.
          required: [current, behind, failed, silent]
          properties: {current: {type: integer, format: int64}, behind: {type: integer, format: int64}, failed: {type: integer, format: int64}, silent: {type: integer, format: int64}}
        routes: {type: array, items: {$ref: '#/components/schemas/Route'}}
        malformed: {type: integer, format: int64, description: Records that this node has skipped since it started.}
        incomplete: {type: boolean, description: 'There are more gateways than a node keeps, and some are left out.'}
    FeedStatus:
      type: object
      required: [state, published_revision, error]
      properties:
        state: {type: string, enum: ['off', publishing, resyncing, throttled, unreachable, blocked]}
        topic: {type: string}
        published_revision: {$ref: '#/components/schemas/Revision'}
        error: {type: string}
        problems:
          type: array
          items:
            type: object
            required: [cause, message]
            properties:
              cause: {type: string, enum: [foreign_topic, refused, unavailable, quota, few_replicas]}
              topic: {type: string}
              message: {type: string}
    Probe:
      type: object
      required: [ok]
      properties:
        ok: {type: boolean}
