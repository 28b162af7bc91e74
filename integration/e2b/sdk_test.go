package e2b_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestLifeCycle(t *testing.T) {
	t.Parallel()
	serve(t, "--max-ttl", "20m").sdk(`
const first = await Sandbox.create({ metadata: { who: 'a&b=c é%', app: 'x' }, envs: { GREETING: 'hi' }, timeoutMs: 600_000 })
const second = await Sandbox.create({ metadata: { app: 'x' }, idempotencyKey: 'once' })
equal((await Sandbox.create({ idempotencyKey: 'once' })).sandboxId, second.sandboxId)

const info = await first.getInfo()
equal([info.templateId, info.state, info.memoryMB, info.cpuCount, info.metadata.who], ['base', 'running', 256, 1, 'a&b=c é%'])
const ids = async (options) => {
  const found = []
  for (const pages = Sandbox.list(options); pages.hasNext;) found.push(...await pages.nextItems())
  return found.map((box) => box.sandboxId)
}
equal(await ids({ limit: 1 }), [second.sandboxId, first.sandboxId])
equal(await ids({ limit: 1, order: 'asc', query: { metadata: { app: 'x' } } }), [first.sandboxId, second.sandboxId])
equal(await ids({ query: { metadata: { who: 'a&b=c é%' } } }), [first.sandboxId])
equal(await ids({ query: { state: ['paused'] } }), [])

const again = await Sandbox.connect(first.sandboxId, { timeoutMs: 1000 })
equal((await again.getInfo()).endAt, info.endAt)
equal(await run(again, 'echo $GREETING'), 'hi\n')
await Sandbox.connect(first.sandboxId, { timeoutMs: 1200_000 })
assert.ok((await again.getInfo()).endAt > info.endAt)
await fails(first.setTimeout(1201_000), e2b.SandboxError, /operator's 1200 s/)

await run(first, 'head -c 5000000 /dev/zero >file')
await until(async () => (await first.getMetrics()).at(-1).diskUsed >= 5e6)
const sample = (await first.getMetrics()).at(-1)
equal([sample.memTotal, sample.diskTotal, sample.memUsed >= 5e6], [256 << 20, 64 << 20, true])
equal(await first.getMetrics({ end: new Date(Date.now() - 3600_000) }), [])

const sleeper = await first.commands.run('sleep 1000', { background: true, timeoutMs: 0 })
await first.setTimeout(1000)
await fails(sleeper.wait(), e2b.SandboxNotRunningError)
equal([await first.isRunning(), await second.isRunning()], [false, true])
equal([await second.kill(), await second.kill()], [true, false])
await fails(second.getInfo(), e2b.SandboxNotFoundError)
await fails(Sandbox.connect(second.sandboxId), e2b.SandboxNotFoundError)
await fails(run(second, 'true'), e2b.SandboxNotRunningError)
await fails(second.files.read('file'), e2b.SandboxNotRunningError)
equal(await ids(), [])`)
}

func TestCommands(t *testing.T) {
	t.Parallel()
	serve(t).sdk(`
const box = await Sandbox.create({ envs: { A: 'box', B: 'box' } })
equal(await run(box, 'echo $(whoami) $USER $HOME ~user $PWD; shopt -q login_shell'), 'user user /home/user /home/user /home/user\n')
equal(await run(box, 'echo $A $B $PWD', { envs: { B: 'own' }, cwd: '/tmp', user: 'user' }), 'box own /tmp\n')
equal(await run(box, 'cp /bin/echo /tmp/a; cp /bin/echo a; /tmp/a 1; ./a 2'), '1\n2\n')
equal((await run(box, 'yes é | head -n 500000')), 'é\n'.repeat(500000))
equal(await run(box, 'exec > >(while kill -0 $$ 2>&-; do :; done; cat); echo late'), 'late\n')
await assert.rejects(run(box, 'echo out; echo err >&2; exit 3'), { name: 'CommandExitError', exitCode: 3, stdout: 'out\n', stderr: 'err\n' })
await fails(run(box, 'true', { cwd: 'missing' }), e2b.InvalidArgumentError, /home.user.missing/)
await fails(run(box, 'true', { envs: { 'A=B': '' } }), e2b.InvalidArgumentError, /A=B/)
await fails(run(box, 'echo \0'), e2b.InvalidArgumentError)

const cat = await box.commands.run('cat', { background: true, stdin: true })
equal((await box.commands.list()).map((p) => [p.pid, p.args.at(-1)]), [[cat.pid, 'cat']])
await cat.sendStdin('one ')
await until(() => cat.stdout === 'one ')
await cat.disconnect()
const resumed = await box.commands.connect(cat.pid)
const input = box.commands.streamInput(cat.pid)
await input.send('two ')
await input.send('three')
await input.close()
await resumed.closeStdin()
equal((await resumed.wait()).stdout, 'two three')
await fails(box.commands.sendStdin(cat.pid, 'late'), e2b.NotFoundError)
const late = box.commands.streamInput(cat.pid)
await fails(late.close(), e2b.NotFoundError)

const isAlive = async (pid) => await run(box, 'test -e /proc/' + pid + ' && echo -n yes; true') === 'yes'
const parent = await box.commands.run('sleep 1000 & echo -n $!; wait', { background: true })
await fails(parent.sendStdin('x'), e2b.InvalidArgumentError, /no stdin/)
await fails(box.commands.closeStdin(parent.pid), e2b.InvalidArgumentError, /no stdin/)
await until(() => parent.stdout)
equal(await parent.kill(), true)
await assert.rejects(parent.wait(), { exitCode: -1, error: 'signal: killed' })
await until(async () => !await isAlive(parent.stdout))
equal([await parent.kill(), await box.commands.kill(1)], [false, false])

await fails(run(box, 'sleep 1000', { timeoutMs: 300 }), e2b.TimeoutError)
await until(async () => (await box.commands.list()).length === 0)
equal(await isAlive(await run(box, 'sleep 1000 & echo -n $!')), true)`)
}

func TestTerminals(t *testing.T) {
	t.Parallel()
	serve(t).sdk(`
const box = await Sandbox.create()
let screen = ''
const onData = (data) => { screen += Buffer.from(data) }
const shell = await box.pty.create({ cols: 90, rows: 30, onData })
const type = async (text, answer) => {
  await box.pty.sendInput(shell.pid, Buffer.from(text))
  await until(() => screen.includes(answer))
}
// Bash sets the size again as it prints a prompt, which could undo the resizing.
await type('PS1=$((6 * 7)):; stty size\n', '30 90')
await until(() => screen.includes('42:'))
await box.pty.resize(shell.pid, { cols: 120, rows: 40 })
await shell.disconnect()
const again = await box.pty.connect(shell.pid, { onData })
await type('stty size\n', '40 120')
await type('sh -c "echo \\$((6 * 7))x; exec sleep 1000"\n', '42x')
await type('\x03', '^C')
await type('exit 7\n', '')
await assert.rejects(again.wait(), { exitCode: 7 })
equal(await box.pty.kill(shell.pid), false)`)
}

func TestFiles(t *testing.T) {
	t.Parallel()
	serve(t, "--disk", "4m", "--max-body", "6m").sdk(`
const box = await Sandbox.create()
const { files } = box
const bytes = Uint8Array.from({ length: 300_000 }, (_, i) => i)
equal((await files.write('a/b/é.txt', 'text')).path, '/home/user/a/b/é.txt')
await files.write([{ path: '/tmp/x/one', data: bytes.buffer }, { path: '~/empty', data: '' }])
await files.write('zipped', bytes.buffer, { gzip: true })
await files.write('streamed', new Blob([bytes]).stream())
for (const name of ['/tmp/x/one', 'zipped', 'streamed']) equal(await files.read(name, { format: 'bytes' }), bytes)
equal([await files.read('empty'), await run(box, 'cat a/b/é.txt')], ['', 'text'])

equal([await files.makeDir('a/c'), await files.makeDir('a/c')], [true, false])
await run(box, 'ln -s b a/link; ln -s nowhere a/dangling; mkfifo fifo; touch -d @999999999999 empty')
equal((await files.list('a', { depth: 2 })).map((e) => e.path.slice(11) + ' ' + e.type),
  ['a/b dir', 'a/b/é.txt file', 'a/c dir', 'a/dangling symlink', 'a/link symlink'])
const moved = await files.rename('a/b/é.txt', 'new/name')
equal([moved.name, moved.size, moved.mode, moved.permissions, moved.owner], ['name', 4, 0o644, '-rw-r--r--', 'user'])
equal((await files.getInfo('a/link')).symlinkTarget, '/home/user/a/b')
await files.remove('a')
equal([await files.exists('a'), await files.exists('empty'), await files.exists('empty/x')], [false, true, false])

await fails(files.read('missing'), e2b.FileNotFoundError)
await fails(files.list('missing'), e2b.FileNotFoundError)
await fails(files.rename('missing', 'x'), e2b.FileNotFoundError)
await fails(files.rename('/tmp/x/one', 'one'), e2b.InvalidArgumentError, /cross-device/)
await fails(files.read('new'), e2b.InvalidArgumentError, /directory/)
await fails(files.read('fifo'), e2b.InvalidArgumentError, /regular/)
await fails(files.remove(''), e2b.InvalidArgumentError)
await fails(files.write('/usr/x', 'x'), e2b.SandboxError, /read-only/)
await fails(files.write('/tmp/large', 'x'.repeat(5 << 20)), e2b.NotEnoughSpaceError)
await fails(files.write('huge', 'x'.repeat(20 << 20)), e2b.SandboxError, /larger than 6 ?M/i)

const form = new FormData()
form.append('file', 'by URL')
equal((await fetch(await box.uploadUrl('page.html'), { method: 'POST', body: form })).status, 200)
const url = await box.downloadUrl('page.html', { useSignatureExpiration: 1000 })
const page = await fetch(url)
equal([await page.text(), page.headers.get('Content-Security-Policy')], ['by URL', 'sandbox'])
for (const [forged, options] of [
  [url.replace('page.html', 'empty')], [url.replace(/.signature_expiration=\d+/, '')], [url, { method: 'POST', body: 'x' }],
  [await box.downloadUrl('page.html', { useSignatureExpiration: -10 })],
]) equal((await fetch(forged, options)).status, 401)

const events = []
let ended
const watch = await files.watchDir('new', (e) => events.push(e.type + ' ' + e.name + ' ' + e.entry?.type), { recursive: true, includeEntry: true })
await files.makeDir('new/sub')
await until(() => events.includes('create sub dir'))
await run(box, 'echo x >new/sub/f; chmod 600 new/sub/f')
await until(() => events.includes('write sub/f file') && events.includes('chmod sub/f file'))
await run(box, 'mv new/sub/f new/g; rm new/g')
await until(() => events.includes('rename sub/f undefined') && events.includes('remove g undefined'))
await watch.stop()
await fails(files.watchDir('missing', () => {}), e2b.FileNotFoundError)
await files.watchDir('new', () => {}, { onExit: (error) => { ended = error } })
await box.kill()
await until(() => ended instanceof e2b.SandboxNotRunningError)`)
}

// The Python SDK's synchronous form watches in this way.
func TestAWatcherCanBePolled(t *testing.T) {
	t.Parallel()
	box := serve(t).create()
	const service = "/filesystem.Filesystem/"
	watcher := box.call(200, service+"CreateWatcher", `{"path": "."}`)
	box.call(200, service+"MakeDir", `{"path": "d"}`)
	harness.Eventually(t, "the event comes", func() bool {
		return box.call(200, service+"GetWatcherEvents", watcher) == `{"events":[{"name":"d","type":"EVENT_TYPE_CREATE"}]}`
	})
	box.call(200, service+"RemoveWatcher", watcher)
	box.call(404, service+"GetWatcherEvents", watcher)
}

func TestCodeInterpreter(t *testing.T) {
	t.Parallel()
	serve(t).sdk(`
const box = await Interpreter.create({ envs: { A: 'box' } })
const text = async (code, options) => {
  const execution = await box.runCode(code, options)
  equal(execution.error, undefined)
  return execution.text
}
const first = await box.runCode('import os, sys\nx = 20\nprint("out"); print("err", file=sys.stderr)')
equal([first.logs.stdout.join(''), first.logs.stderr.join(''), first.results, first.executionCount], ['out\n', 'err\n', [], 1])
equal(await text('x + 22'), '42')
equal(await text('os.environ["A"] + os.environ["B"] + os.getcwd()', { envs: { B: 'cell' } }), 'boxcell/home/user')
equal((await box.runCode('print("é😀" * 200000)')).logs.stdout.join(''), 'é😀'.repeat(200000) + '\n')
let seen = ''
await box.runCode('print("no line yet", end="")\nwhile not os.path.exists("seen"): pass', {
  onStdout: ({ line }) => { seen += line; return box.files.write('seen', '') },
})
equal(seen, 'no line yet')
const { error } = await box.runCode('1 / 0')
equal([error.name, error.value, error.traceback.includes('1 / 0')], ['ZeroDivisionError', 'division by zero', true])
const [rich] = (await box.runCode('class P:\n  def _repr_png_(self): return b"png"\n  def _repr_html_(self): return "<b>"\nP()')).results
equal([rich.png, rich.html, rich.isMainResult], [btoa('png'), '<b>', true])
const huge = await box.runCode('class H:\n  def _repr_html_(self): return "x" * (10 << 20)\nH()')
equal([huge.results, huge.logs.stderr.join('')], [[], '[a result was left out for lack of memory]\n'])

await fails(box.runCode('import time; time.sleep(1000)', { timeoutMs: 300 }), e2b.TimeoutError)
equal(await text('x'), '20')
await text('let y = 4', { language: 'js' })
equal(await text('y * 2', { language: 'javascript' }), '8')
await fails(box.runCode('1', { language: 'r' }), e2b.NotFoundError, /does not support the language "r"/)
equal(await box.commands.list(), [])

const context = await box.createCodeContext({ cwd: '/tmp' })
equal(await text('import os; z = 1; os.getcwd(), "x" in dir()', { context }), "('/tmp', False)")
equal((await box.listCodeContexts()).map((c) => c.language + c.cwd), ['python/home/user', 'javascript/home/user', 'python/tmp'])
await box.restartCodeContext(context)
equal((await box.runCode('z', { context })).error.name, 'NameError')
await box.removeCodeContext(context)
await fails(box.runCode('1', { context }), e2b.NotFoundError)
await fails(box.createCodeContext({ cwd: '/missing' }), e2b.NotFoundError, /missing/)

await fails(box.runCode('print(1); time.sleep(1000)', { onStdout: () => { box.kill() } }), e2b.TimeoutError, /killed/)`)
}

func TestWhatIsMissingIsRefusedByName(t *testing.T) {
	t.Parallel()
	serve(t).sdk(`
const box = await Sandbox.create()
for (const [attempt, name] of [
  [() => box.pause(), /pausing/], [() => box.fork(), /forking/], [() => box.createSnapshot(), /snapshots/],
  [() => box.updateNetwork({}), /network/], [() => e2b.Volume.create('v'), /volumes/],
  [() => e2b.Template.build(e2b.Template().fromBaseImage(), 't'), /templates/],
  [() => Sandbox.create({ lifecycle: { onTimeout: 'pause' } }), /pausing/],
  [() => Sandbox.create({ network: { allowOut: ['127.0.0.1'] } }), /allowOut/],
  [() => Sandbox.create({ network: { denyOut: ['127.0.0.1'] } }), /denyOut/],
  [() => Sandbox.create({ volumeMounts: { '/v': 'v' } }), /volumes/],
  [() => run(box, 'true', { user: 'root' }), /user "root"/], [() => box.files.read('x', { user: 'root' }), /user "root"/],
  [() => box.files.list('.', { user: 'ada' }), /user "ada"/], [() => box.files.write('x', '', { metadata: { a: 'b' } }), /metadata/],
]) await assert.rejects(attempt, (error) => /jaild does not support/.test(error.message) && name.test(error.message))
await fails(Sandbox.create('other'), e2b.SandboxError, /offers base, code-interpreter-v1/)
equal((await Sandbox.list().nextItems()).length, 1)`)
}
