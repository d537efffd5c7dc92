import { launchIcon } from '@jupyterlab/ui-components';
import React, { useMemo, useState } from 'react';
import { cellWithId, countOf, jumpTo, sourceOf } from '../cells';
import { pinIcon } from '../icons';
import { OUTPUT_STATES } from '../outputStates';
import type { Output, State } from '../protocol';
import { count, Hint, IconButton, Paged, Search, Section, type TabProps } from './parts';
import { openReader } from './Reader';

/** `run` is empty until the next magic has put the cell in the journal. */
type Row = Output & { run: string };

const FEW = 12;

function rowsOf(outputs: State['outputs'] = {}, unrecorded: State['unrecorded'] = {}): Row[] {
  const recorded = Object.entries(outputs).map(([run, output]): Row => {
    const ranAgain = unrecorded[output.cell ?? '']?.state === 'waiting' && !output.byAgent;
    const stays = output.state === 'pinned' || output.state === 'erased';
    return { ...output, run, state: ranAgain && !stays ? 'superseded' : output.state };
  });
  const others = Object.entries(unrecorded).map(([cell, output]) => ({ ...output, cell, run: '' }));
  const [waiting, hidden] = [others.filter(isWaiting), others.filter((row) => !isWaiting(row))];
  return [...hidden, ...recorded, ...waiting].reverse();
}

const isWaiting = (row: Row) => row.state === 'waiting';

export function Outputs({ app, link }: TabProps) {
  const { outputs, unrecorded } = link.state;
  const [query, setQuery] = useState('');
  const rows = useMemo(() => rowsOf(outputs, unrecorded), [outputs, unrecorded]);
  const found = useMemo(() => {
    const words = query.toLowerCase().split(/\s+/);
    const text = (row: Row) => `${row.run} ${row.state} ${row.gist}`.toLowerCase();
    return rows.filter((row) => words.every((word) => text(row).includes(word)));
  }, [rows, query]);
  return (
    <Section title="Outputs" aside={count(rows.length)}>
      {(rows.length > FEW || query) && (
        <Search placeholder="Filter by text or state" onQuery={setQuery} />
      )}
      {!found.length && (
        <Hint>{query ? 'None matches.' : 'The cells that you run appear here.'}</Hint>
      )}
      <Paged
        items={found}
        row={(row) => <OutputRow key={row.run || row.cell} app={app} link={link} row={row} />}
      />
      {rows.length > 0 && <Legend states={new Set(rows.map((row) => row.state))} />}
    </Section>
  );
}

function Legend({ states }: { states: Set<Row['state']> }) {
  return (
    <details className="ctx-Hint ctx-Marks">
      <summary>What the marks mean</summary>
      {[...states].map((state) => {
        const { icon: Icon, about } = OUTPUT_STATES[state];
        return (
          <p key={state}>
            <span className="ctx-Mark" data-state={state}>
              <Icon.react tag="span" />
            </span>{' '}
            <strong>{state}.</strong> {about}
          </p>
        );
      })}
    </details>
  );
}

function OutputRow({ app, link, row }: TabProps & { row: Row }) {
  const { run, cell = '', state } = row;
  const { icon: Icon, about } = OUTPUT_STATES[state];
  const isKept = state !== 'private' && state !== 'erased';
  const pinned = state !== 'pinned';
  const pinning = `${pinned ? 'Pin' : 'Unpin'} ${run || 'this output'}`;
  const model = cellWithId(link.panel, cell);
  const isCurrent = model && isKept && state !== 'superseded';
  const number = isCurrent && countOf(model) ? `[${countOf(model)}]` : '';
  const place = row.byAgent && number ? `in ${number}` : number;
  const source = isCurrent && !row.byAgent ? sourceOf(model).trim().split('\n', 1)[0] : '';
  const title = source || row.title || row.gist;
  const read = () => openReader(app, link, run);
  return (
    <li className="ctx-Row" data-state={state}>
      <button
        type="button"
        className="ctx-Row-main"
        title={`${row.gist}\n${about} ${row.lacks ?? ''}`.trim()}
        onClick={() => jumpTo(link.panel, cell) || (run && isKept && read())}
      >
        <span className="ctx-Mark" data-state={state}>
          <Icon.react tag="span" />
        </span>
        <span className="ctx-Row-id">{place}</span>
        <span className={`ctx-Row-text ${row.failed ? 'ctx-mod-error' : ''}`}>{title}</span>
        <span className="ctx-Row-id ctx-Row-run">{run}</span>
        <span className="ctx-Row-state">
          {state === 'pinned' && row.lacks ? 'pinned in part' : state}
        </span>
      </button>
      {isKept && (
        <span className="ctx-Row-actions">
          {run && <IconButton icon={launchIcon} label={`Read ${run} in full`} onClick={read} />}
          <IconButton
            icon={pinIcon}
            label={pinning}
            onClick={() => link.act(pinning, 'pin', { pinned, run, cell })}
          />
        </span>
      )}
    </li>
  );
}
