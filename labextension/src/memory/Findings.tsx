import type { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import React, { useEffect, useState } from 'react';
import type { Link } from '../link';
import { Empty, Hint, Search, type TabProps, TextButton } from '../panel/parts';
import type { Finding } from './protocol';

const PAGE = 20;
const TYPING_MS = 250;

/** The project's answers. They are asked for, since judging one means opening its notebook. */
export function Findings({ app, link }: TabProps) {
  const [query, setQuery] = useState('');
  const [limit, setLimit] = useState(PAGE);
  const [found, setFound] = useState<Finding[] | string>('Looking through the notebooks…');
  const { activity, turns, outOfDate, notKnown } = link.state;
  const own = JSON.stringify([Boolean(activity?.line), turns, outOfDate, notKnown]);
  useEffect(() => {
    let isWanted = true;
    const timer = setTimeout(async () => {
      const reply = await link
        .request('findings', { query, limit })
        .catch((error) => error.message);
      if (isWanted) {
        setFound(reply);
      }
    }, TYPING_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [link, query, limit, own]);

  return (
    <section aria-label="Findings">
      <Search placeholder="Search findings" onQuery={setQuery} />
      {typeof found === 'string' ? (
        <Hint>{found}</Hint>
      ) : found.length ? (
        <ul className="ctx-List">
          {found.map((finding) => (
            <Row key={finding.id} finding={finding} onOpen={() => open(app, link, finding)} />
          ))}
          {found.length === limit && (
            <li className="ctx-List-more">
              <TextButton label="Show more" onClick={() => setLimit(limit + PAGE)} />
            </li>
          )}
        </ul>
      ) : query ? (
        <Hint>None matches.</Hint>
      ) : (
        <Empty title="No findings yet">The answers in this project’s notebooks appear here.</Empty>
      )}
    </section>
  );
}

function Row({ finding, onOpen }: { finding: Finding; onOpen(): unknown }) {
  const { question, conclusion, notebook, date, sources, status, why } = finding;
  return (
    <li className="ctx-Memory">
      <strong>{question}</strong>
      <p>{conclusion}</p>
      {status === 'out of date' && (
        <div className="ctx-Banner" data-kind="waiting">
          Out of date. {why}
        </div>
      )}
      {status === 'not known' && <p className="ctx-mod-quiet">Not known if it holds. {why}</p>}
      <div className="ctx-Memory-foot">
        <span className="ctx-mod-quiet">{[date, ...sources].join(' · ')}</span>
      </div>
      <TextButton label={`Open ${notebook}`} onClick={onOpen} />
    </li>
  );
}

async function open(app: JupyterFrontEnd, link: Link, finding: Finding): Promise<void> {
  const path = PathExt.join(PathExt.dirname(link.panel.context.path), finding.path);
  if (path.startsWith('..')) {
    const text = 'That notebook is outside what Jupyter serves. Start it in the project’s root.';
    link.tell({ kind: 'error', text });
    return;
  }
  const panel: NotebookPanel | undefined = await app.commands.execute('docmanager:open', { path });
  await panel?.context.ready;
  const index = panel?.content.widgets.findIndex((cell) => cell.model.id === finding.cell) ?? -1;
  if (panel && index >= 0) {
    panel.content.activeCellIndex = index;
    await panel.content.scrollToItem(index, 'start');
  }
}
