// What is sent is what was entered, with schemas that pydantic and FastMCP wrote.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import TOOLS from './fastmcp/tools.json' with { type: 'json' };
import { says, startMock, tool } from './mock-server.mjs';
import { startSite, visit } from './visitor.mjs';

const site = await startSite();

/** The server that wrote the schemas if it is running, and otherwise a mock that echoes as it does. */
async function shop(t, name) {
  const echo = { 'tools/list': { tools: TOOLS }, 'tools/call': (params) => says(JSON.stringify(params.arguments)) };
  const user = await visit(t, site, process.env.FASTMCP_URL ?? (await startMock(t, echo)).url);
  await user.choose(name);
  async function sends(expected) {
    await user.use();
    assert.deepEqual(JSON.parse(await user.result.locator('pre').innerText()), expected);
  }
  return { ...user, sends };
}

test('FastMCP: references, at the root and in allOf too, give fields under their own names', async (t) => {
  const { panel, field, button, choose, sends } = await shop(t, 'convert');
  await field('amount').fill('6.022e23');
  await panel.getByLabel('from_currency').selectOption('NOK');
  await panel.getByLabel('to_currency').selectOption('USD');
  await field('fee as').selectOption('text');
  await field('fee').fill('0.10');
  await sends({ amount: 6.022e23, from_currency: 'NOK', to_currency: 'USD', fee: '0.10' });

  await choose('price');
  assert.equal(await panel.locator('label').innerText(), 'currency required');
  await field('currency').selectOption('EUR');
  await sends({ currency: 'EUR' });

  await choose('file');
  await field('name').fill('root');
  await button('Add an item to children').click();
  await field('children[0].name').fill('leaf');
  await sends({ name: 'root', children: [{ name: 'leaf', children: [] }] });
});

test('FastMCP: null, empty and left out are told apart, and each is in plain sight', async (t) => {
  const { field, button, alert, sends } = await shop(t, 'search');
  await button('Call tool').click();
  await alert('query: This needs a value');
  await field('query as').selectOption('text');
  await button('Call tool').click();
  await alert('in_stock: This needs a value');
  await field('in_stock').selectOption('null');
  const required = { query: '', tags: [], in_stock: null };
  await sends({ ...required, note: 'none given', limit: 10 });

  await field('note').clear();
  await field('limit').clear();
  assert.equal(await field('note').getAttribute('placeholder'), 'Empty text: ""');
  assert.equal(await field('limit').getAttribute('placeholder'), 'Left out; the default is 10');
  await button('Fill in sizes').click();
  await field('currencies as').selectOption('choices');
  await field('archived').selectOption('false');
  await sends({ ...required, note: '', archived: false, sizes: [], currencies: [] });

  await field('note as').selectOption('null');
  await field('sizes as').selectOption('left out');
  await field('tags as').selectOption('list');
  await button('Add an item to tags').click();
  await field('tags[0] as').selectOption('text');
  const last = { ...required, tags: [''], note: null, archived: false, currencies: [] };
  await sends(last);
  await button('JSON').click();
  await button('Form').click();
  await sends(last);
});

test('FastMCP: models, lists, unions, tuples and dictionaries have fields', async (t) => {
  const { panel, field, button, alert, sends } = await shop(t, 'order');
  await field('ship_to.street').fill('Quay 1');
  for (const [index, sku] of ['dropped', 'rope'].entries()) {
    await button('Add an item to lines').click();
    await field(`lines[${index}].sku`).fill(sku);
  }
  await button('Remove lines[0]').click();
  await field('payment as').selectOption('Invoice');
  await field('payment.due').fill('2027-01-31');
  await button('Fill in position').click();
  await field('position[0]').fill('60.4');
  await field('position[1]').fill('-.5');
  await button('Fill in labels').click();
  await button('Add an entry to labels').click();
  await panel.getByLabel('Key').fill('deck');
  await field('labels.deck').fill('2');
  await field('anything').fill('[1, {"a": null}]');
  await field('lines[0].quantity').fill('0');
  await button('Call tool').click();
  await alert('lines[0].quantity: 0 is less than 1');
  await field('lines[0].quantity').fill('3');
  const order = {
    ship_to: { street: 'Quay 1' },
    lines: [{ sku: 'rope', quantity: 3 }],
    payment: { method: 'invoice', due: '2027-01-31' },
    position: [60.4, -0.5],
    labels: { deck: 2 },
    anything: [1, { a: null }],
  };
  await sends(order);
  await button('JSON').click();
  await button('Form').click();
  assert.equal(await field('payment as').inputValue(), 'Invoice');
  await sends(order);
});

test('a number is sent with the digits that were typed', async (t) => {
  const properties = {
    amount: { type: 'number' },
    id: { type: 'integer', default: JSON.rawJSON('1234567890123456789') },
  };
  const tools = [tool('pay', { inputSchema: { type: 'object', properties } })];
  const server = await startMock(t, { 'tools/list': { tools }, 'tools/call': says('paid') });
  const { field, button, alert, use } = await visit(t, site, server.url);
  for (const digits of ['0.12345678901234567890123', '6.022e23', '1.0']) {
    await field('amount').fill(digits);
    await button('JSON').click();
    await button('Form').click();
    await use();
    assert.ok(server.calls.at(-1).includes(`{"amount":${digits},"id":1234567890123456789}`), server.calls.at(-1));
  }
  await field('amount').fill('1,5');
  await button('Call tool').click();
  await alert('amount: This is not a number');
});

/** A tool with these properties. `sent` calls it, and resolves to the text of its arguments. */
async function formOf(t, properties) {
  const tools = [tool('take', { inputSchema: { type: 'object', properties } })];
  const server = await startMock(t, { 'tools/list': { tools }, 'tools/call': says('taken') });
  const user = await visit(t, site, server.url);
  async function sent() {
    await user.use();
    return server.calls.at(-1).match(/"arguments":(.*),"_meta"/)[1];
  }
  async function refuses(reason) {
    const before = server.calls.length;
    await user.button('Call tool').click();
    await user.alert(reason);
    assert.equal(server.calls.length, before);
  }
  return { ...user, sent, refuses };
}

test('a number is checked by its digits, and not by the nearest double', async (t) => {
  const cases = {
    whole: [{ type: 'integer' }, '9007199254740993.5', 'is not an integer', '9007199254740993'],
    most: [{ type: 'integer', maximum: 2 ** 53 }, '9007199254740993', 'is greater than', '9007199254740992'],
    least: [{ type: 'number', minimum: 1 }, '0.99999999999999999999', 'is less than', '1.0'],
    above: [{ type: 'number', exclusiveMinimum: 0 }, '0', 'is not greater than', '1e-400'],
    below: [{ type: 'number', exclusiveMaximum: 1 }, '1', 'is not less than', '0.99999999999999999999'],
    even: [{ type: 'integer', multipleOf: 2 }, '9007199254740993', 'is not a multiple of', '9007199254740994'],
  };
  const properties = Object.fromEntries(Object.entries(cases).map(([name, [schema]]) => [name, schema]));
  const { field, sent, refuses } = await formOf(t, properties);
  for (const [name, [, bad, reason, good]] of Object.entries(cases)) {
    await field(name).fill(bad);
    await refuses(`${name}: ${bad} ${reason}`);
    await field(name).fill(good);
    assert.equal(await sent(), `{"${name}":${good}}`);
    await field(name).clear();
  }
});

test('what is typed decides between a number and text, unless the menu has', async (t) => {
  const orText = (type) => ({ anyOf: [{ type }, { type: 'string' }] });
  const { page, field, sent } = await formOf(t, { id: orText('integer'), price: orText('number') });
  const long = '0.10000000000000000001';
  for (const [name, typed, sendAs] of [
    ['id', 'abc', 'text'],
    ['id', '007', 'text'],
    ['id', '-9007199254740993', 'integer'],
    ['price', '0.1', 'number'],
    ['price', long, 'text'],
  ]) {
    await field(name).focus();
    await page.keyboard.type(typed);
    assert.equal(await field(`${name} as`).inputValue(), sendAs);
    assert.equal(await sent(), `{"${name}":${sendAs === 'text' ? `"${typed}"` : typed}}`);
    await field(name).clear();
  }
  await field('id').fill('7');
  await field('id as').selectOption('text');
  await field('price as').selectOption('number');
  await field('price').fill(long);
  assert.equal(await sent(), `{"id":"7","price":${long}}`);
});

test('no two choices read alike', async (t) => {
  const { field, sent } = await formOf(t, { pick: { enum: ['a', 'null', 1, '1', null] } });
  await field('pick').selectOption({ label: '"null"' });
  const labels = await field('pick').locator('option').allTextContents();
  assert.deepEqual(labels, ['Left out', 'a', '"null"', '1', '"1"', 'null']);
  assert.equal(await sent(), '{"pick":"null"}');
  await field('pick').selectOption({ label: 'null' });
  assert.equal(await sent(), '{"pick":null}');
});

test('JSON is sent with its keys in order, and refused if one repeats', async (t) => {
  const { page, field, button, sent, refuses } = await formOf(t, { any: {} });
  await field('any').fill('[{"a":1,"\\u0061":2}]');
  await refuses('any: Two entries have the same key, "a"');
  await field('any').clear();
  await button('JSON').click();
  await page.getByLabel('Arguments as JSON').fill('{"any":{"b":1,"b":2}}');
  await refuses('Two entries have the same key, "b"');
  const json = '{"any":{"z":{"z":1},"2":2,"1":3}}';
  await page.getByLabel('Arguments as JSON').fill(json);
  assert.equal(await sent(), json);
});

test('a URI template is expanded as RFC 6570 says', async (t) => {
  const server = await startMock(t, {
    'tools/list': { tools: [] },
    'resources/list': { resources: [] },
    'resources/templates/list': {
      resourceTemplates: [{ name: 'all', uriTemplate: 'x://{a,b}{/path*}{;c:2}{?q,constructor}' }],
    },
    'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'read' }] }),
  });
  const { result, field, choose, use } = await visit(t, site, server.url);
  await choose('Resources');
  await field('path as').selectOption('lines');
  for (const [name, value] of Object.entries({ a: 'a b', b: '🚢', path: 'one\ntwo', c: 'long', q: 'x&y' })) {
    await field(name).fill(value);
  }
  await use();
  assert.equal(await result.locator('figcaption').innerText(), 'x://a%20b,%F0%9F%9A%A2/one/two;c=lo?q=x%26y');
});
