import { deleteIcon, editIcon, shareIcon } from '@jupyterlab/ui-components';
import React, { type ReactNode, useState } from 'react';
import type { Link } from '../link';
import { IconButton, TextButton } from '../panel/parts';
import { Editor } from './Editor';
import type { Files } from './files';
import type { Dispute, Topic } from './protocol';

export interface RowProps {
  link: Link;
  files: Files;
  file: string;
  topic: Topic;
}

const DAY_MS = 86_400_000;
const FOLDED_CHARS = 400;

export function Row(props: RowProps & { isEdited: boolean; onEdit(isEdited: boolean): void }) {
  const { link, file, topic, isEdited, onEdit } = props;
  if (isEdited) {
    return (
      <li className="ctx-Memory">
        <Editor {...props} onClose={() => onEdit(false)} />
      </li>
    );
  }

  async function move(label: string, action: 'share' | 'forget') {
    await props.files.close(file);
    await link.act(label, action, { file });
  }

  return (
    <li className="ctx-Memory">
      {topic.title && <strong>{topic.title}</strong>}
      {topic.texts.length === 1 && <Text {...props} />}
      {topic.disputes.map((dispute) => (
        <Unsettled key={dispute.kind + dispute.others} {...props} dispute={dispute} />
      ))}
      {topic.stale && (
        <Warning>
          <p>Stale: {topic.stale}</p>
          <TextButton label="Still true" onClick={() => link.act('Confirm', 'confirm', { file })} />
        </Warning>
      )}
      <div className="ctx-Memory-foot">
        <Facts {...props} />
        {topic.private && topic.type !== 'user' && (
          <IconButton
            icon={shareIcon}
            label="Share with the team"
            onClick={() => move('Share', 'share')}
          />
        )}
        <IconButton icon={editIcon} label="Edit" onClick={() => onEdit(true)} />
        <IconButton icon={deleteIcon} label="Forget" onClick={() => move('Forget', 'forget')} />
      </div>
    </li>
  );
}

/** A long one is folded at the end of a sentence. */
function Text({ files, file, topic }: RowProps) {
  const [isWhole, setWhole] = useState(false);
  const [text] = topic.texts;
  const end = text.slice(FOLDED_CHARS).search(/(?<=[.!?])\s|(?<=[。！？])|\n/);
  const isFolded = !isWhole && end >= 0 && FOLDED_CHARS + end < text.length;
  return (
    <p className="ctx-Memory-text">
      {isFolded ? text.slice(0, FOLDED_CHARS + end) : text}{' '}
      {isFolded && <TextButton label="More" onClick={() => setWhole(true)} />}
      {!isFolded && topic.isCut && (
        <TextButton label="Read on in its file" onClick={() => files.open(file)} />
      )}
    </p>
  );
}

function Unsettled({ link, files, file, topic, dispute }: RowProps & { dispute: Dispute }) {
  const [other = ''] = dispute.others;
  const keep = (side: number) => link.act('Keep', 'revise', { file, version: topic.version, side });
  switch (dispute.kind) {
    case 'conflict':
    case 'details':
      return (
        <Warning>
          <p>
            Unsettled: a merge left two versions{dispute.kind === 'details' && ' of its details'}.
          </p>
          {[0, 1].map((side) => (
            <div key={side}>
              {dispute.kind === 'conflict' && <blockquote>{topic.texts[side]}</blockquote>}
              <p className="ctx-Memory-text ctx-mod-quiet">{topic.versionDetails[side]}</p>
              {!topic.isCut && <TextButton label="Keep this one" onClick={() => keep(side)} />}
            </div>
          ))}
          {topic.isCut && <TextButton label="Open its file" onClick={() => files.open(file)} />}
        </Warning>
      );
    case 'disagreement':
      return (
        <Warning>
          <p>Unsettled: another memory seems to disagree. Correct or forget one.</p>
          <blockquote>{link.state.memory?.topics?.[other]?.texts[0].slice(0, 200)}</blockquote>
          <TextButton
            label="Both are true"
            onClick={() => link.act('Keep both', 'reconcile', { file, other })}
          />
        </Warning>
      );
    case 'half forgotten':
      return (
        <Warning>
          Unsettled: one side of a merge forgot it, and the other changed it. Forget it, or keep it
          with <code>git add</code>.
        </Warning>
      );
    case 'copy':
      return <Warning>Unsettled: it has a shared copy and a private one. Forget one.</Warning>;
  }
}

function Warning({ children }: { children: ReactNode }) {
  return (
    <div className="ctx-Banner" data-kind="waiting">
      {children}
    </div>
  );
}

function Facts({ link, topic }: RowProps) {
  const { recalled = [], wrote = [] } = link.state.remembered ?? {};
  const use = wrote.includes(topic.id) ? 'written' : recalled.includes(topic.id) && 'recalled';
  const facts = [
    topic.private && 'private',
    topic.type !== 'project' && topic.type,
    topic.author,
    topic.date && age(topic.date),
    ...topic.data,
    topic.private && `key ${topic.key}`,
  ];
  return (
    <span className="ctx-mod-quiet">
      {facts.filter(Boolean).join(' · ')}
      {use && <span className="ctx-Memory-use"> · {use} in the latest turn</span>}
    </span>
  );
}

function age(date: string): string {
  const days = Math.floor((Date.now() - new Date(`${date}T00:00`).getTime()) / DAY_MS);
  const format = new Intl.RelativeTimeFormat('en', { numeric: 'auto' });
  return days < 60 ? format.format(-days, 'day') : format.format(-Math.round(days / 30), 'month');
}
