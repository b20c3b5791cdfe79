import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../core/model/objects.ts';
import { nameOf, objectLabel } from '../../core/preview/identity.ts';
import { findClash, isRoute, recordObject, type PreviewRecord } from '../../core/preview/record.ts';
import type { Client } from '../../kube/client.ts';
import { messageOf } from '../../lib/text.ts';
import { connect } from '../shared/connect.ts';
import { readManifests } from '../shared/manifests/read.ts';
import { remark } from '../shared/output.ts';
import type { PreviewInvocation } from './command.ts';
import { listWidely, put, requireRights } from './objects.ts';
import { prepare, type Start, type Values } from './prepare.ts';
import { awaitAcceptance, awaitClone } from './readiness.ts';
import { commandFor, deploymentNamed, describePreview, listRecords } from './records.ts';
import { printHosts, printObjects } from './report.ts';
import { deleteRecord, rightsAt, sweep } from './teardown.ts';
import { rewriteRoutes } from './virtual-services.ts';

async function clashOf(client: Client, record: PreviewRecord): Promise<string | undefined> {
  const { items } = await listWidely((namespace) => listRecords(client, namespace), [record.namespace]);
  return findClash(
    record,
    items.map((one) => one.record),
  );
}

/** Has the API server judge every write, so that a missing right, a quota or an admission rule leaves nothing behind. */
async function rehearse(client: Client, { record, blueprint, first, second, rewrite }: Start): Promise<void> {
  const clash = await clashOf(client, record);
  if (clash) throw new Error(clash);
  await requireRights(client, rightsAt(record.places, ['get', 'list', 'create', 'update', 'delete']));
  for (const object of [recordObject(record), ...first, ...second]) await put(client, object, { dryRun: true });
  for (const one of blueprint.virtualServices) await rewriteRoutes(client, one, rewrite, { dryRun: true });
}

/** Two starts at once may both have passed the check. Each looks again once its record is there for the other to see. */
async function claim(client: Client, { earlier, record }: Start): Promise<void> {
  await put(client, recordObject(record));
  const clash = await clashOf(client, record);
  if (!clash) return;
  await (earlier ? put(client, recordObject(earlier)) : deleteRecord(client, record));
  throw new Error(clash);
}

async function build(
  client: Client,
  { record, blueprint, first, second, rewrite }: Start,
  values: Values,
): Promise<void> {
  const { namespace } = record;
  const make = async (objects: readonly KubeObject[]): Promise<void> => {
    for (const object of objects) {
      await put(client, object);
      remark(`Wrote ${objectLabel(object, namespace)}.`);
    }
  };
  await make(first);
  const failure = await awaitClone(client, blueprint.clone, values.timeout);
  if (failure) {
    const logs = `kubectl logs -n ${namespace} deploy/${nameOf(blueprint.clone)}`;
    throw new Error(`the clone did not come up: ${failure}. For its logs: ${logs}`);
  }
  await make(second);
  for (const one of blueprint.virtualServices) {
    await rewriteRoutes(client, one, rewrite);
    remark(`Added the preview's routes to ${objectLabel(one, namespace)}.`);
  }
  const wanted = [...first, ...second, ...blueprint.virtualServices];
  await sweep(client, record, record.places.filter(isRoute), wanted);
  const doubts = await Promise.all(blueprint.siblings.map((pair) => awaitAcceptance(client, ...pair)));
  for (const doubt of doubts) if (doubt) remark(`Warning: ${doubt}.`);
  // A gateway accepts a route before it serves it, and whoever tried too early would take the original for the clone.
  if (record.places.some(isRoute)) await sleep(values['route-delay']);
  await sweep(
    client,
    record,
    record.places.filter((place) => !isRoute(place)),
    wanted,
  );
  await put(client, recordObject({ ...record, state: 'Ready', hosts: blueprint.hosts }));
}

export async function start({ values, operands }: PreviewInvocation): Promise<void> {
  const deployment = deploymentNamed(operands);
  const input = await readManifests(values.filename, values.recursive);
  const { client, namespace } = connect(values);
  const prepared = await prepare(client, namespace, deployment, input, values);
  const { earlier, record, blueprint, first, second, rewrite } = prepared;
  await rehearse(client, prepared);
  if (values['dry-run']) {
    const patched = blueprint.virtualServices.map((one) => ({
      apiVersion: one.apiVersion,
      kind: one.kind,
      metadata: { name: nameOf(one), namespace: one.metadata?.namespace },
      spec: { ...one.spec, http: rewrite(one) },
    }));
    printObjects([recordObject(record), ...first, ...second, ...patched]);
    remark('Nothing was changed.');
    return;
  }

  await claim(client, prepared);
  remark(`${earlier ? 'Updating' : 'Starting'} ${describePreview(record)}.`);
  const ending = `To end it: ${commandFor('end', record, values.context)}`;
  try {
    await build(client, prepared, values);
  } catch (error) {
    // The pod of an earlier start may still answer, and would pass for this candidate.
    try {
      await sweep(client, record, record.places.filter(isRoute));
      await put(client, recordObject({ ...record, state: 'Failed', hosts: [] }), { mayCreate: false });
      remark(`Nothing is routed to the preview. ${ending}`);
    } catch (another) {
      remark(`The preview could not be marked as failed: ${messageOf(another)}. ${ending}`);
    }
    throw error;
  }
  printHosts(blueprint, values.context);
  remark(
    "The clone shares the original's credentials, databases, queues and volumes. The header is not authentication.",
  );
  remark(ending);
}
