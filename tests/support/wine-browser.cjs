// Preloaded under Wine, whose PowerShell is a stub. Notes the page that it is asked to open, where the
// sandbox's launchers note theirs.
const { appendFileSync } = require('node:fs');
const Module = require('node:module');
const { dirname, join } = require('node:path');

function recording(childProcess) {
  function spawn(program, args, options) {
    if (!program.endsWith('powershell.exe')) return childProcess.spawn(program, args, options);
    const [, url] = /Start '(.*)'/.exec(Buffer.from(args.at(-1), 'base64').toString('utf16le'));
    appendFileSync(join(dirname(process.env.BROWSER), 'called'), `${url.replaceAll("''", "'")}\n`);
    return childProcess.spawn('cmd.exe', ['/c', 'exit'], options);
  }
  return { ...childProcess, spawn };
}

const { require: original } = Module.prototype;
Module.prototype.require = function (name) {
  const loaded = original.call(this, name);
  return name === 'node:child_process' ? recording(loaded) : loaded;
};
