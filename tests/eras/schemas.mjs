// Checks messages against the official JSON Schema of a revision.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import Ajv from 'ajv';
import Ajv2020 from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { at } from '../support/basics.mjs';

export const MODERN = '2026-07-28';
export const HANDSHAKE_REVISIONS = ['2025-03-26', '2025-06-18', '2025-11-25'];

/** The conformance suite bundles the schemas, oldest first, as object literals that it does not export. */
function bundledSchemas() {
  const bundle = readFileSync(at('tests/node_modules/@modelcontextprotocol/conformance/dist/index.js'), 'utf8');
  const literals = bundle.match(
    /\{\$schema:`[^`]+`,(?:definitions|\$defs):\{Annotations:.*?\}(?=,\w+=\{\$schema:|;const )/gs,
  );
  assert.equal(literals.length, 4);
  const parse = (literal) => JSON.parse(runInNewContext(`JSON.stringify(${literal})`));
  return Object.fromEntries([...HANDSHAKE_REVISIONS, MODERN].map((name, index) => [name, parse(literals[index])]));
}

const SCHEMAS = bundledSchemas();

export function schemaOf(revision) {
  const schema = SCHEMAS[revision];
  const folder = schema.$defs ? '$defs' : 'definitions';
  const definitions = schema[folder];
  const ajv = addFormats(new (schema.$defs ? Ajv2020 : Ajv)({ strict: false })).addSchema(schema, revision);
  const nameOf = (method) =>
    Object.keys(definitions).find(
      (name) => definitions[name].properties?.method?.const === method && !/^Client/.test(name),
    ) ?? assert.fail(`${method} is not part of ${revision}`);

  function check(name, value) {
    const validate = ajv.getSchema(`${revision}#/${folder}/${name}`);
    assert(
      validate(value),
      `not a ${name} of ${revision}: ${ajv.errorsText(validate.errors)}\n${JSON.stringify(value)}`,
    );
  }

  /** `asked` is the method of the request that an answer is for. */
  return (message, asked) => {
    check('JSONRPCMessage', message);
    if (message.method) return check(nameOf(message.method), message);
    if (!message.result) return;
    if (message.result.resultType === 'input_required') return check('InputRequiredResult', message.result);
    const name = nameOf(asked).replace(/Request$/, 'Result');
    check(name in definitions ? name : 'EmptyResult', message.result);
  };
}
