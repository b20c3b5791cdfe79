import { isDeepStrictEqual } from 'node:util';
import { base64, INVALID_SCHEDULER, isReady } from '../fixtures/manifests.ts';
import type { App } from './app.ts';
import { isBad, perform, SECRET_VALUE, Site, targetOf, type Action, type History } from './history.ts';
import { templateHash } from './revisions.ts';

// Plays a history, and notes each breach of swell's five promises. Where the promises leave room, so does this.

export const promises = [
  'no change is lost',
  'no needless restart',
  'no outage of our making',
  'no secret is kept or shown',
  'a bad change stays small',
] as const;

type Breach = (promise: (typeof promises)[number], how: string) => void;

/** With these, good content may fail just as it arrives, and going back may fail too. */
const misleading: Action[] = ['a node makes pods crash', 'a node dies', 'the Secret is deleted'];
const restartsNothing = /node|leader|replica|unread|killed/;

const countOf = ({ steps }: History, ...actions: Action[]) =>
  steps.filter(({ action }) => actions.includes(action)).length;
const isMisleading = (history: History) =>
  countOf(history, ...misleading) > 0 || countOf(history, 'a container is killed') >= 3;
const stateOf = (app: App) =>
  `${app.label} is ${app.status.phase} (${app.status.reason}) on ${app.runsOn().join(', ')}`;

function runsOnLive(app: App) {
  return app.isReadyOn(app.config.data.a!) && app.isReadyOn(app.secret.data.password!, 'password');
}

/** Looks at every write as it is made. */
function watchWrites({ cluster: { store }, secret, apps }: Site, breach: Breach) {
  const known = new Set(apps.map(({ object }) => templateHash(object.spec.template)));
  store.policies.add(({ object, manager }) => {
    if (object.kind === 'Secret' || object.kind === 'Pod') return false;
    if (showsSecret(JSON.stringify(object))) breach('no secret is kept or shown', `${object.metadata.name} has one`);
    if (!object.spec) return false;
    const { template } = object.spec;
    const isNew = !known.has(templateHash(template)) && template.spec.schedulerName !== INVALID_SCHEDULER;
    known.add(templateHash(template));
    if (manager === 'swell' && isNew && !secret.exists)
      breach('no outage of our making', `${object.metadata.name} was rolled while its Secret was missing`);
    return false;
  });
}

function showsSecret(text: string) {
  // Six bytes are a whole number of base64's groups, so they are encoded alike whatever follows.
  return text.includes(SECRET_VALUE) || text.includes(base64(SECRET_VALUE.slice(0, 6)));
}

/** Plays the steps, and gives what people did in them that swell need not protect them from. */
function play(site: Site, history: History, breach: Breach) {
  const sentToFleet = new Set<string>();
  let mayWaitForPerson = false;
  for (const step of history.steps) {
    const app = targetOf(site, step);
    const isUndo = step.action === 'a rollout undo';
    const isImage = step.action === 'a new image';
    // A new image goes together with any content that is waiting or being tried. An undo may pick a bad revision.
    if (isImage && !['Current', 'RolledBack'].includes(app.status.phase ?? '')) mayWaitForPerson = true;
    if (isUndo && site.values.some(isBad)) mayWaitForPerson = true;
    perform(site, step);
    if (app === site.apps[1] && (isUndo || isImage || step.action.includes('Helm')))
      sentToFleet.add(site.config.data.a!);
    const said = JSON.stringify([site.cluster.swell.warnings, site.apps.map(({ status }) => status)]);
    if (showsSecret(said)) breach('no secret is kept or shown', said);
  }
  return { sentToFleet, mayWaitForPerson };
}

function checkArrival(site: Site, history: History, breach: Breach) {
  const isAllGood = !site.values.some(isBad) && !isMisleading(history) && countOf(history, 'a rollout undo') === 0;
  for (const app of site.apps) {
    const { phase, reason } = app.status;
    const saysWhyNot = phase !== undefined && phase !== 'Current' && reason !== '';
    // Bad content may be Current, and its pods not Ready, where nothing asks swell to judge it.
    const mayBeUnready = isBad(app.config.data.a);
    if (!runsOnLive(app) && (isAllGood || !(saysWhyNot || mayBeUnready))) breach('no change is lost', stateOf(app));
    const startedOn = app.pods.map((pod) => app.lastStartOf(pod)?.read.a ?? app.config.data.a);
    if (phase === 'Current' && startedOn.some((a) => a !== app.config.data.a))
      breach('no change is lost', stateOf(app));
    if (isAllGood && app.events('RolledBack').length > 0)
      breach('no change is lost', `${app.label} rejected good content`);
  }
}

function checkRolloutCount(site: Site, history: History, breach: Breach) {
  // A change that fails is also taken back. If that fails too, it may go out again. A hold has to be released.
  const each = isMisleading(history) ? 3 : site.values.some(isBad) ? 2 : 1;
  const allowed = each * history.steps.filter(({ action }) => !restartsNothing.test(action)).length;
  // After an undo, the Secret of today may have to go out again.
  for (const app of site.apps.filter(({ rollouts }) => rollouts > allowed + countOf(history, 'a rollout undo')))
    breach('no needless restart', `${app.label} rolled ${app.rollouts} times`);
}

function checkContainment(site: Site, history: History, excuses: ReturnType<typeof play>, breach: Breach) {
  if (!history.pinned) return;
  const early = site.apps[1]?.starts.find(({ read }) => isBad(read.a) && !excuses.sentToFleet.has(read.a!));
  if (early) breach('a bad change stays small', `${early.pod} of the later stage started on ${early.read.a}`);
  if (excuses.mayWaitForPerson || isMisleading(history)) return;
  for (const app of site.apps.filter((one) => one.runsOn().some(isBad)))
    breach('a bad change stays small', `it was not taken back: ${stateOf(app)}`);
}

/** Whatever came before, a new leader restarts nothing, and one good edit is one rollout that arrives. */
function checkAfterwards(site: Site, breach: Breach) {
  const { cluster, apps, config } = site;
  const look = () => apps.map(({ rollouts, podUids }) => ({ rollouts, podUids }));
  const before = look();
  cluster.swell.start();
  cluster.run(60);
  if (!isDeepStrictEqual(look(), before)) breach('no needless restart', 'a new leader replaced pods');

  const rolled = apps.map(({ rollouts }) => rollouts);
  const told = cluster.swell.events.length;
  config.edit({ a: 'last' });
  cluster.run(400);
  // Saying why not is enough, so a person does what the Event asks for.
  for (const { name, reason } of cluster.swell.events.slice(told)) {
    const app = apps.find((one) => one.name === name)!;
    if (reason === 'RolloutStuck') for (const pod of app.pods.filter((one) => !isReady(one))) app.deletePod(pod);
  }
  cluster.settle();
  apps.forEach((app, index) => {
    const rollouts = app.rollouts - rolled[index]!;
    if (!runsOnLive(app) || app.status.phase !== 'Current')
      breach('no change is lost', `after a last good edit, ${stateOf(app)}`);
    if (rollouts > 1) breach('no needless restart', `a last good edit rolled ${app.label} ${rollouts} times`);
    if (app.pods.some(({ spec }) => spec.schedulerName === INVALID_SCHEDULER))
      breach('no outage of our making', `${app.label} has a pod that is still held`);
  });
}

/** The first breach of each promise, and swell's Events to explain them. */
export function judge(history: History) {
  const breaches = new Map<string, string>();
  const breach: Breach = (promise, how) => breaches.set(promise, breaches.get(promise) ?? how);
  const site = new Site(history);
  const { cluster, secret } = site;
  watchWrites(site, breach);
  const excuses = play(site, history, breach);
  cluster.setNodes('healthy');
  if (!secret.exists) secret.create(secret.data);
  cluster.settle();

  checkArrival(site, history, breach);
  checkRolloutCount(site, history, breach);
  checkContainment(site, history, excuses, breach);
  checkAfterwards(site, breach);
  const events = cluster.swell.events.map(({ at, name, reason, message }) => `  ${at}s ${name} ${reason}: ${message}`);
  if (showsSecret(events.join())) breach('no secret is kept or shown', 'an Event has one');
  return { breaches, events };
}
