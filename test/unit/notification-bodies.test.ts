import t from 'tap';
import { alertAddress, parseAddress } from '../../src/controller/notify/addresses.ts';
import { bodyOf } from '../../src/controller/notify/bodies.ts';

function bodyFor(address: string, message: string) {
  const notice = { reason: 'RolloutFailed', message, milestone: { step: 'failed', children: [] } } as never;
  const workload = { kind: 'Deployment', namespace: 'a', name: 'b' };
  return bodyOf(parseAddress(address)!.format, { workload, notice, time: new Date(0) }) as Record<string, unknown>;
}
const TITLE = 'swell: rollout of deployment/b in a failed.';

t.test('each service gets its own body, in which no text can mention anyone or hide a link', (t) => {
  for (const address of [
    'https://chat.googleapis.com/v1/x',
    'https://hooks.slack.com/x',
    'https://discord.com/api/webhooks/1/x/slack',
    'slack https://chat.example',
  ])
    t.same(bodyFor(address, '<!channel>'), { text: `${TITLE} &lt;!channel&gt;` }, address);
  t.same(bodyFor('https://discord.com/api/webhooks/1/x', '@everyone [a](b)'), {
    content: `${TITLE} @everyone \\[a\\](b)`,
    allowed_mentions: { parse: [] },
  });
  t.equal(String(bodyFor('https://discordapp.com/api/webhooks/1/x', '*'.repeat(3000)).content).length, 2000);
  for (const host of [
    'x.webhook.office.com',
    'prod-1.westus.logic.azure.com:443',
    'x.environment.api.powerplatform.com',
  ]) {
    const body = [{ type: 'TextBlock', text: TITLE }, { inlines: [{ type: 'TextRun', text: '[a](b)' }] }];
    const card = { contentType: 'application/vnd.microsoft.card.adaptive', content: { type: 'AdaptiveCard', body } };
    t.has(bodyFor(`https://${host}/x`, '[a](b)'), { type: 'message', attachments: [card] }, host);
  }
  t.has(bodyFor('https://notdiscord.com/x', 'm'), { event: 'failed', message: 'm' });
  t.end();
});

t.test('ALERT_SINK is read as Reloader reads it, and a variable that cannot be used is named', (t) => {
  const env = { ALERT_ON_RELOAD: 'true', ALERT_WEBHOOK_URL: 'https://chat.example/x' };
  const formatOf = (ALERT_SINK: string) => (alertAddress({ ...env, ALERT_SINK }) as { format: string }).format;
  t.same([' Slack', 'teams', 'GCHAT', 'webhook', ''].map(formatOf), ['slack', 'teams', 'gchat', 'text', 'text']);
  t.match(alertAddress({ ...env, ALERT_WEBHOOK_URL: '' }), /ALERT_WEBHOOK_URL is no http/);
  t.match(alertAddress({ ...env, ALERT_WEBHOOK_PROXY: 'ftp://x' }), /ALERT_WEBHOOK_PROXY/);
  t.equal(alertAddress({}), undefined);
  t.end();
});
