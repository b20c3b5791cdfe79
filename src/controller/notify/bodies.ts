import type { Notice } from '../../core/workload/names.ts';
import { workloadLabel, type WorkloadName } from '../../core/workload/workload.ts';

export const formats = ['json', 'text', 'slack', 'gchat', 'teams', 'discord'] as const;
export type Format = (typeof formats)[number];

export interface Notification {
  workload: WorkloadName;
  notice: Notice;
  time: Date;
  /** Goes before the text. */
  prefix?: string;
}

const hosts: [RegExp, Format][] = [
  [/^hooks\.slack(-gov)?\.com$/, 'slack'],
  [/^chat\.googleapis\.com$/, 'gchat'],
  [/\.(webhook\.office\.com|logic\.azure\.com|api\.powerplatform\.com)$/, 'teams'],
  [/(^|\.)discord(app)?\.com$/, 'discord'],
];
const DISCORD_LIMIT = 2000;

export function formatFor({ hostname, pathname }: URL): Format {
  const format = hosts.find(([host]) => host.test(hostname))?.[1] ?? 'json';
  // Discord also takes Slack's body, at an address of its own.
  return format === 'discord' && pathname.endsWith('/slack') ? 'slack' : format;
}

/** Slack and Google Chat take <...> for a mention or a link. */
function withoutMentions(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** A TextBlock is read as Markdown, so what may hold a tenant's words goes into a TextRun, which is not. */
function teamsCard(title: string, message: string): object {
  const body = [
    { type: 'TextBlock', text: title, weight: 'Bolder', wrap: true },
    { type: 'RichTextBlock', inlines: [{ type: 'TextRun', text: message }] },
  ];
  const content = {
    $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
    type: 'AdaptiveCard',
    version: '1.2',
    body,
  };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content }],
  };
}

/** A string is posted as plain text, and anything else as JSON. */
export function bodyOf(format: Format, { workload, notice, time, prefix = '' }: Notification): object | string {
  const { kind, namespace, name } = workload;
  const { message, milestone } = notice;
  const title = `${prefix}swell: rollout of ${workloadLabel(workload)} in ${namespace} ${milestone?.step ?? ''}.`;
  const sentence = `${title} ${message}`;
  const text = withoutMentions(sentence);
  switch (format) {
    case 'text':
      return sentence;
    case 'slack':
    case 'gchat':
      return { text };
    case 'teams':
      return teamsCard(title, message);
    case 'discord':
      return {
        content: sentence.replace(/[\\*_~`|[\]<]/g, '\\$&').slice(0, DISCORD_LIMIT),
        allowed_mentions: { parse: [] },
      };
    case 'json':
      return { text, event: milestone?.step, kind, namespace, name, children: milestone?.children, message, time };
  }
}
