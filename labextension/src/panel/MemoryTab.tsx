import React, { type FormEvent, useMemo, useState } from 'react';
import type { Link } from '../link';
import { Findings } from '../memory/Findings';
import { Files } from '../memory/files';
import { IndexView } from '../memory/IndexView';
import type { Forgotten, Topic } from '../memory/protocol';
import { Row } from '../memory/Row';
import { useMatches } from '../memory/search';
import { count, Empty, Hint, Paged, Search, type TabProps, TextButton } from './parts';

const NONE: Record<string, Topic> = {};

type View = 'list' | 'findings' | 'forgotten' | 'index';

export function MemoryTab({ app, link }: TabProps) {
  const { index, topics = NONE, forgotten = [], skipped = [] } = link.state.memory ?? {};
  const files = useMemo(() => new Files(app, link), [app, link]);
  const total = Object.keys(topics).length;
  const labels: Record<View, string> = {
    list: total === 1 ? '1 memory' : `${count(total)} memories`,
    findings: 'Findings',
    forgotten: forgotten.length ? `Forgotten (${count(forgotten.length)})` : '',
    index: index?.lines ? 'MEMORY.md' : '',
  };
  const [view, setView] = useState<View>('list');
  if (!labels[view]) {
    setView('list');
  }
  return (
    <>
      <Adder link={link} />
      {[...skipped, index?.warning].filter(Boolean).map((warning) => (
        <p key={warning} className="ctx-Hint ctx-mod-warning">
          {warning}
        </p>
      ))}
      <Views {...{ labels, view, setView }} />
      {view === 'findings' && <Findings {...{ app, link }} />}
      {view === 'index' && index && <IndexView {...{ link, files, index }} />}
      {view === 'forgotten' && <ForgottenList {...{ link, forgotten }} />}
      {/* Only hidden, so that a search or an edit is still there afterwards. */}
      <div hidden={view !== 'list'}>
        {total ? (
          <List {...{ link, files, topics }} />
        ) : (
          <Empty title="No memories yet">
            Add what the agent should know in every notebook of this project, such as “amounts are
            in cents”. It is kept in <code>agent-memory/</code>, which a team shares through git.
          </Empty>
        )}
      </div>
    </>
  );
}

function Views(props: { labels: Record<View, string>; view: View; setView(view: View): void }) {
  const offered = (Object.keys(props.labels) as View[]).filter((view) => props.labels[view]);
  return (
    <div className="ctx-MemoryViews">
      {offered.map((view) => (
        <button
          key={view}
          type="button"
          className="ctx-TextButton"
          aria-pressed={view === props.view}
          onClick={() => props.setView(view)}
        >
          {props.labels[view]}
        </button>
      ))}
    </div>
  );
}

function Adder({ link }: { link: Link }) {
  const [text, setText] = useState('');
  const [isPrivate, setPrivate] = useState(false);

  async function add(event: FormEvent) {
    event.preventDefault();
    if (await link.act('Remember', 'remember', { text, private: isPrivate })) {
      setText((now) => (now === text ? '' : now));
    }
  }

  return (
    <form className="ctx-Adder" onSubmit={add}>
      <input
        className="jp-mod-styled"
        placeholder="Something to remember"
        aria-label="Something to remember"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <label>
        <input type="checkbox" checked={isPrivate} onChange={() => setPrivate(!isPrivate)} />
        Only for me
      </label>
      <button
        type="submit"
        className="jp-mod-styled jp-mod-accept ctx-MainButton"
        disabled={!text.trim()}
      >
        Add
      </button>
    </form>
  );
}

function List(props: { link: Link; files: Files; topics: Record<string, Topic> }) {
  const { link, files, topics } = props;
  const [query, setQuery] = useState('');
  const [edited, setEdited] = useState<string[]>([]);
  const rank = new Map(useMatches(link, topics, query.trim()).map((file, at) => [file, at]));
  // A row keeps its key when its memory is shared, so that an edit under way goes on.
  const keyOf = (file: string) => {
    const shared = file.replace(/^private\//, '');
    return shared in topics ? file : shared;
  };
  const shown = Object.entries(topics)
    .filter(([file]) => rank.has(file) || edited.includes(keyOf(file)))
    .sort(
      ([a, first], [b, second]) =>
        needsCare(second) - needsCare(first) || (rank.get(a) ?? -1) - (rank.get(b) ?? -1),
    );
  return (
    <section aria-label="Memories">
      <Search placeholder="Search memories" onQuery={setQuery} />
      {!shown.length && <Hint>None matches.</Hint>}
      <Paged
        items={shown}
        row={([file, topic]) => {
          const key = keyOf(file);
          const others = edited.filter((each) => each !== key);
          return (
            <Row
              key={key}
              {...{ link, files, file, topic }}
              isEdited={edited.includes(key)}
              onEdit={(isEdited) => setEdited(isEdited ? [...others, key] : others)}
            />
          );
        }}
      />
    </section>
  );
}

/** These come first. */
function needsCare(topic: Topic): number {
  return topic.disputes.length ? 2 : Number(Boolean(topic.stale));
}

function ForgottenList({ link, forgotten }: { link: Link; forgotten: Forgotten[] }) {
  return (
    <section aria-label="Forgotten">
      <Paged
        items={forgotten}
        row={({ change, text }) => (
          <li key={change} className="ctx-Memory ctx-Memory-foot">
            <span className="ctx-Memory-gone">{text}</span>
            <TextButton
              label="Bring back"
              onClick={() => link.act('Bring back', 'restore', { change })}
            />
          </li>
        )}
      />
    </section>
  );
}
