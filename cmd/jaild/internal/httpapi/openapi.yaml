openapi: 3.1.0
info:
  title: jaild
  version: "1"
  description: >-
    Runs untrusted programs in a sandbox. However the program ends, even by a crash or a limit,
    the answer is 200. Later versions may add keys to answers. A request with an unknown key is refused.
servers:
  - url: http://127.0.0.1:2358
security:
  - bearer: []
  - {}
paths:
  /v1/execute:
    post:
      operationId: execute
      summary: Compile a program and run it once
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Execute"}}}
      responses:
        "200":
          description: How the program ended.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Executed"}}
            text/event-stream:
              schema:
                type: string
                description: >-
                  Events named stdout and stderr, whose data has the keys that Executed has for that stream.
                  Then one named result (Executed, less the output that was sent) or error (Error).
        default: {$ref: "#/components/responses/Error"}
  /v1/judge:
    post:
      operationId: judge
      summary: Compile a solution and run it against tests
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Judge"}}}
      responses:
        "200":
          description: The verdicts.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Judged"}}
            text/event-stream:
              schema:
                type: string
                description: An event named test (TestEvent) for each test. Then one named result (Judged) or error (Error).
        default: {$ref: "#/components/responses/Error"}
  /v1/call:
    post:
      operationId: call
      summary: Evaluate a plugin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}
      responses:
        "200":
          description: The plugin's value, or why it has none.
          content: {application/json: {schema: {$ref: "#/components/schemas/Called"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs:
    post:
      operationId: createJob
      summary: Queue a request without waiting for it
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
      responses:
        "202":
          description: The job is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobState"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}:
    get:
      operationId: showJob
      summary: Get a job's state
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The job.
          content:
            application/json: {schema: {$ref: "#/components/schemas/JobState"}}
            text/event-stream:
              schema:
                type: string
                description: >-
                  If the job judges, an event named test (TestEvent) for each test, from the first. Then, once the job
                  has ended, one named result (JobState), or else error (Error).
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteJob
      summary: Cancel a job that is queued or running, or remove one that has ended
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The job, without its result. One that this request canceled can still be read. Any other is gone.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobState"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/problems/{id}:
    put:
      operationId: putProblem
      summary: Store a problem, or replace it
      description: The parameters say what the flags of `jail judge` would. They name files by their paths within the problem.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/ProblemID"}}
        - {name: checker, in: query, schema: {type: string}, description: "A testlib checker."}
        - {name: checker_points, in: query, schema: {type: number, exclusiveMinimum: 0}, description: "What the checker gives as full points."}
        - {name: testset, in: query, schema: {type: string}, description: "The test set of a Polygon package."}
        - {name: no_checker, in: query, schema: {type: boolean}, description: "Pass over a checker that lies among plain pairs."}
        - {name: interactor, in: query, schema: {type: string}, description: "A testlib interactor."}
        - {name: grader, in: query, schema: {type: array, items: {type: string}}, description: "A file or directory that is compiled with each solution."}
        - {name: input_file, in: query, schema: {type: string}, description: "The file from which a solution reads its input."}
        - {name: output_file, in: query, schema: {type: string}, description: "The file to which it writes its output."}
        - {name: output_only, in: query, schema: {type: boolean}, description: "A submission's files are its outputs."}
        - {name: tolerance, in: query, schema: {type: number, exclusiveMinimum: 0}, description: "Accept numbers within this absolute or relative error."}
        - {name: points, in: query, schema: {type: array, items: {type: string}}, description: "FOLDER=POINTS, for a directory of tests."}
        - {name: time_factor, in: query, schema: {type: array, items: {type: string}}, description: "LANGUAGE=FACTOR, by which that language's time limits are multiplied."}
        - {name: timeout_ms, in: query, schema: {type: integer, minimum: 1}, description: "As in Limits."}
        - {name: cpu_time_ms, in: query, schema: {type: integer, minimum: 1}, description: "As in Limits."}
        - {name: memory_bytes, in: query, schema: {type: integer, minimum: 1}, description: "As in Limits."}
        - {name: stack_bytes, in: query, schema: {type: integer, minimum: 1}, description: "As in Limits."}
        - {name: output_bytes, in: query, schema: {type: integer, minimum: 1}, description: "As in Limits."}
        - {name: pids, in: query, schema: {type: integer, minimum: 1}, description: "As in Limits."}
      requestBody:
        required: true
        content: {application/zip: {}}
      responses:
        "200":
          description: The problem has been replaced.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredProblem"}}}
        "201":
          description: The problem is new.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredProblem"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: showProblem
      summary: Get a problem's tests and limits
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/ProblemID"}}
      responses:
        "200":
          description: What its upload was answered with.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredProblem"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteProblem
      summary: Remove a problem
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/ProblemID"}}
      responses:
        "200":
          description: The problem is gone.
          content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/languages:
    get:
      operationId: languages
      summary: List the languages
      responses:
        "200":
          description: The languages that a request may name.
          content:
            application/json:
              schema:
                type: object
                required: [languages]
                properties:
                  languages: {type: array, items: {$ref: "#/components/schemas/Language"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.yaml:
    get:
      operationId: openapi
      summary: This file
      responses:
        "200":
          description: This file.
          content: {application/yaml: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  responses:
    Error:
      description: >-
        400 not JSON; 401 no token; 403 foreign origin or host; 404 no such job or problem; 408 too slow; 413 too large;
        422 a value is refused, or the job took longer than the operator allows; 500 the service failed; 503 the service is full or its host is short of
        CPU time or memory: try again after Retry-After; 507 no room for a problem.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Problem"}
    Problem:
      type: object
      required: [message]
      properties:
        message: {type: string}
    Language:
      type: object
      required: [name, description, version, extensions, compiled]
      properties:
        name: {type: string}
        description: {type: string}
        version: {type: string, description: Empty if the toolchain reports none.}
        extensions: {type: array, items: {type: string}}
        compiled: {type: boolean}
        judge0:
          type: object
          description: The language ids of Judge0's API that the operator's profile claims, if any.
          properties:
            ids: {type: array, items: {type: integer}}
            name: {type: string}
            source_file: {type: string}
    Limits:
      type: object
      description: Each limit is for all processes together. Zero means the default. A value above the operator's ceiling is refused.
      properties:
        timeout_ms: {type: integer, minimum: 0, description: "Wall time, not counting time spent waiting for a CPU."}
        cpu_time_ms: {type: integer, minimum: 0}
        memory_bytes: {type: integer, minimum: 0}
        stack_bytes: {type: integer, minimum: 0}
        output_bytes: {type: integer, minimum: 0, description: "For each stream, and for the files of out together."}
        pids: {type: integer, minimum: 0, description: Processes and threads.}
    File:
      type: object
      required: [name]
      properties:
        name: {type: string, description: A path within the working directory.}
        content: {type: string}
        content_base64: {type: string, contentEncoding: base64, description: In place of content.}
        executable: {type: boolean}
    Source:
      type: object
      description: Needs code, files or both.
      required: [language]
      properties:
        language: {type: string, description: A name from /v1/languages.}
        code: {type: string, description: The main file's text.}
        files: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/File"}}
        entry: {type: string, description: "The main file's name, if it is not the usual one."}
        compiler_flags: {type: array, maxItems: 256, items: {type: string}}
    Execute:
      allOf: [{$ref: "#/components/schemas/Source"}]
      type: object
      properties:
        args: {type: array, maxItems: 256, items: {type: string}}
        env:
          type: object
          maxProperties: 256
          additionalProperties: {type: string}
          description: Variables for the program, which replace the language's. The compiler does not get them.
        out:
          type: array
          maxItems: 32
          items: {type: string}
          description: >-
            Files to return from the working directory, however the program ends: names, directories or patterns
            with *, ?, [a-z] and **. One that starts with ! leaves files out. Together they have limits.output_bytes.
        stdin: {type: string}
        stdin_base64: {type: string, contentEncoding: base64, description: In place of stdin.}
        network: {type: boolean, description: Let the program reach the hosts that the operator allows.}
        limits: {$ref: "#/components/schemas/Limits"}
    Result:
      type: object
      required: [status, exit_code, signal, cpu_time_ms, wall_time_ms, peak_memory_bytes, stdout, stderr, pids_limit_hit]
      properties:
        status:
          type: string
          enum: [ok, nonzero_exit, signaled, wall_time_limit, cpu_time_limit, memory_limit, output_limit, forbidden_syscall, canceled, compile_error]
        exit_code: {type: [integer, "null"]}
        signal: {type: [string, "null"]}
        syscall: {type: string, description: The forbidden call.}
        cpu_time_ms: {type: number}
        wall_time_ms: {type: number, description: "It includes waiting for a CPU, so it can be above timeout_ms."}
        peak_memory_bytes: {type: integer}
        stdout: {type: string}
        stdout_base64: {type: string, contentEncoding: base64, description: "The exact bytes, if they are not UTF-8."}
        stderr: {type: string}
        stderr_base64: {type: string, contentEncoding: base64, description: "The exact bytes, if they are not UTF-8."}
        pids_limit_hit: {type: boolean}
        refused_hosts: {type: array, items: {type: string}}
        unenforced: {type: array, items: {type: string}, description: The limits that a server with --best-effort could not enforce.}
        changes: {type: array, items: {type: object}, description: "What the program changed in the cow grants of its language's profile, if that has any. It is discarded."}
    Executed:
      allOf: [{$ref: "#/components/schemas/Result"}]
      type: object
      required: [compile_output]
      properties:
        compile_output: {type: string}
        files:
          type: array
          items: {$ref: "#/components/schemas/File"}
          description: Those that out matched, if the request has it. Each has content if it is UTF-8 with no NUL, or else content_base64.
        omitted_files:
          type: array
          items: {type: string}
          description: What out matched and files lacks, because it is no regular file or does not fit.
    Test:
      type: object
      description: >-
        Needs answer or answer_base64, which may be empty, unless there is a checker or an interactor.
        In input and answer a BOM is dropped, CRLF and CR become LF, and a missing final newline is added.
      properties:
        name: {type: string, description: "The default is its number, from 1."}
        input: {type: string}
        input_base64: {type: string, contentEncoding: base64, description: "In place of input, byte for byte."}
        answer: {type: string}
        answer_base64: {type: string, contentEncoding: base64, description: "In place of answer, byte for byte."}
    Judge:
      allOf: [{$ref: "#/components/schemas/Source"}]
      type: object
      description: Needs tests or problem.
      properties:
        problem: {$ref: "#/components/schemas/ProblemID", description: "A stored problem, in place of tests, tolerance, checker and interactor."}
        tests: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Test"}}
        tolerance: {type: number, minimum: 0, description: Accept numbers within this absolute or relative error.}
        fail_fast: {type: boolean, description: Stop at the first test that fails.}
        checker: {$ref: "#/components/schemas/Source", description: "Decides in place of the comparison of tokens, by testlib's conventions."}
        interactor: {$ref: "#/components/schemas/Source", description: "Talks to the solution, by testlib's conventions."}
        limits: {$ref: "#/components/schemas/Limits"}
    Verdict:
      type: string
      enum: [AC, WA, TLE, MLE, OLE, RE, CE, JE, PC]
    TestResult:
      type: object
      required: [name, verdict, cpu_time_ms, wall_time_ms, peak_memory_bytes, message]
      properties:
        name: {type: string}
        verdict: {$ref: "#/components/schemas/Verdict"}
        cpu_time_ms: {type: number}
        wall_time_ms: {type: number}
        peak_memory_bytes: {type: integer}
        message: {type: string, description: It can quote the expected answer.}
        points: {type: number, description: "What the test earned, if its checker gave a score."}
    TestEvent:
      allOf: [{$ref: "#/components/schemas/TestResult"}]
      type: object
      required: [number]
      properties:
        number: {type: integer, description: "Counts from 1, and starts again if the job is run again."}
    Score:
      type: object
      required: [points]
      properties:
        name: {type: string, description: A group's.}
        points: {type: number}
        max: {type: number, description: Absent if the problem states none.}
        groups: {type: array, items: {$ref: "#/components/schemas/Score"}, description: "Those at every depth, in order."}
    ProblemID:
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
    ProblemSettings:
      allOf: [{$ref: "#/components/schemas/Limits"}]
      type: object
      description: The parameters of the upload.
      properties:
        checker: {type: string}
        checker_points: {type: number}
        testset: {type: string}
        no_checker: {type: boolean}
        interactor: {type: string}
        grader: {type: array, items: {type: string}}
        input_file: {type: string}
        output_file: {type: string}
        output_only: {type: boolean}
        tolerance: {type: number}
        points: {type: object, additionalProperties: {type: number}}
        time_factor: {type: object, additionalProperties: {type: number}}
    StoredProblem:
      type: object
      required: [id, version, uploaded_at, zip_bytes, zip_sha256, settings, limits, warnings, tests]
      properties:
        id: {type: string}
        version: {type: string, description: A hash of the zip and the settings.}
        uploaded_at: {type: string, format: date-time}
        zip_bytes: {type: integer}
        zip_sha256: {type: string}
        settings: {$ref: "#/components/schemas/ProblemSettings"}
        limits: {$ref: "#/components/schemas/Limits", description: "Those of each test, before any time_factor."}
        warnings: {type: array, items: {type: string}}
        tests: {type: array, items: {type: string}, description: "Their names, in order."}
    Judged:
      type: object
      required: [solution, verdict, compile_output, tests]
      properties:
        solution: {type: string, description: The request's entry.}
        verdict: {$ref: "#/components/schemas/Verdict"}
        message: {type: string}
        compile_output: {type: string}
        tests: {type: array, items: {$ref: "#/components/schemas/TestResult"}}
        score: {$ref: "#/components/schemas/Score", description: Only if the problem gives points and every test was judged.}
        problem_version: {type: string, description: The version of the stored problem that judged it.}
    Call:
      type: object
      required: [language, code]
      properties:
        language: {type: string, enum: [javascript, python]}
        code: {type: string, description: "Its last expression gives the value, or its default export if it is an ES module."}
        files:
          type: array
          maxItems: 1000
          items: {$ref: "#/components/schemas/File"}
          description: The rest of the plugin's folder, which code can import or read.
        entry: {type: string, description: "A name for code among the files, from which its relative imports start."}
        function: {type: string, description: An export to call with the context as its argument. It gives the value.}
        context: {type: [object, "null"], description: "Its keys become globals, unless there is a function."}
        bare: {type: boolean, description: Give the plugin no modules and no globals of its runtime. It is not a security boundary.}
        limits: {$ref: "#/components/schemas/Limits"}
    PluginError:
      type: object
      required: [type, message, line, stack]
      properties:
        type: {type: string}
        message: {type: string}
        line: {type: integer, description: Zero if it is not known.}
        stack: {type: string}
    Called:
      allOf: [{$ref: "#/components/schemas/Result"}]
      type: object
      description: Has either value or error.
      properties:
        value: {description: Any JSON.}
        error: {$ref: "#/components/schemas/PluginError"}
    Job:
      type: object
      oneOf: [{required: [execute]}, {required: [judge]}, {required: [call]}]
      properties:
        execute: {$ref: "#/components/schemas/Execute"}
        judge: {$ref: "#/components/schemas/Judge"}
        call: {$ref: "#/components/schemas/Call"}
        callback_url: {type: string, description: "Gets a PUT of the JobState once the job has ended. The operator must have granted its host."}
    JobState:
      type: object
      required: [id, state, created_at]
      properties:
        id: {type: string}
        state:
          type: string
          description: A job that is done has a result. One that is refused (the request's fault) or failed (the service's or its host's) has an error.
          enum: [queued, running, done, refused, failed, canceled]
        created_at: {type: string, format: date-time}
        finished_at: {type: string, format: date-time}
        result:
          anyOf: [{$ref: "#/components/schemas/Executed"}, {$ref: "#/components/schemas/Judged"}, {$ref: "#/components/schemas/Called"}]
        error: {$ref: "#/components/schemas/Problem"}
