/** The small pieces that all three tabs are made of. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Sanitizer } from '@jupyterlab/apputils';
import { caretDownIcon, FilterBox, type LabIcon } from '@jupyterlab/ui-components';
import React, {
  type MouseEvent,
  type ReactElement,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
} from 'react';
import type { Link } from '../link';

export interface TabProps {
  app: JupyterFrontEnd;
  link: Link;
}

const PAGE = 50;
const SETTLE_MS = 1000;
const sanitizer = new Sanitizer();

export const count = new Intl.NumberFormat('en-US').format;

export function Section(props: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <details className="ctx-Section" aria-label={props.title} open>
      <summary>
        <caretDownIcon.react tag="span" className="ctx-Section-caret" />
        <h3>{props.title}</h3>
        <span className="ctx-mod-quiet">{props.aside}</span>
      </summary>
      {props.children}
    </details>
  );
}

/** A line from the kernel, where backticks mark code. */
export function Words({ text }: { text: string }) {
  const parts = text.split(/`([^`\n]+)`/);
  return <>{parts.map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part))}</>;
}

export function Hint({ children }: { children: ReactNode }) {
  return <p className="ctx-Hint">{children}</p>;
}

export function Empty(props: { title: string; children: ReactNode; action?: ReactNode }) {
  return (
    <div className="ctx-Empty">
      <h3>{props.title}</h3>
      <p>{props.children}</p>
      {props.action}
    </div>
  );
}

export function MainButton(props: { label: string; warns?: boolean; onClick(): unknown }) {
  const className = `jp-mod-styled ${props.warns ? 'jp-mod-warn' : 'jp-mod-accept'} ctx-MainButton`;
  return (
    <button type="button" className={className} onClick={props.onClick}>
      {props.label}
    </button>
  );
}

export function TextButton(props: { label: string; onClick(): unknown }) {
  return (
    <button type="button" className="ctx-TextButton" onClick={props.onClick}>
      {props.label}
    </button>
  );
}

export function IconButton(props: { icon: LabIcon; label: string; onClick(): unknown }) {
  const { label, onClick } = props;
  return (
    <button
      type="button"
      className="ctx-IconButton"
      title={label}
      aria-label={label}
      onClick={onClick}
    >
      <props.icon.react tag="span" />
    </button>
  );
}

export function Search(props: { placeholder: string; onQuery(query: string): void }) {
  return (
    <div className="ctx-Search">
      <FilterBox
        placeholder={props.placeholder}
        useFuzzyFilter={false}
        updateFilter={(_, query) => props.onQuery(query ?? '')}
      />
    </div>
  );
}

/** When a click has moved the rows, take no click for a moment: it was aimed at another row. */
function useSettling(order: string) {
  const [isSettling, setSettling] = useState(false);
  const click = useRef<{ order: string } | null>(null);
  useLayoutEffect(() => {
    if (click.current && !order.startsWith(click.current.order)) {
      click.current = null;
      setSettling(true);
      setTimeout(() => setSettling(false), SETTLE_MS);
    }
  }, [order]);

  function onClickCapture(event: MouseEvent) {
    if (isSettling) {
      event.stopPropagation();
    } else {
      click.current = { order };
    }
  }

  return { 'aria-disabled': isSettling || undefined, onClickCapture };
}

/** Draws a page of items at a time, so that thousands cost no more than fifty. */
export function Paged<T>({ items, row }: { items: T[]; row(item: T): ReactElement }) {
  const [shown, setShown] = useState(PAGE);
  const rows = items.slice(0, shown).map(row);
  const settling = useSettling(rows.map(({ key }) => key).join('\n'));
  return (
    <ul className="ctx-List" {...settling}>
      {rows}
      {items.length > shown && (
        <li className="ctx-List-more">
          <TextButton
            label={`Show more (${count(items.length - shown)} left)`}
            onClick={() => setShown(shown * 3)}
          />
        </li>
      )}
    </ul>
  );
}

/** Markdown that the kernel rendered with HTML and images off. JupyterLab's would load images. */
export function Prose(props: { html: string; className?: string; onOpen?(file: string): void }) {
  const { html, className = 'ctx-Prose', onOpen } = props;
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const node = ref.current as HTMLDivElement;
    node.innerHTML = sanitizer.sanitize(html);
    for (const styled of Array.from(node.querySelectorAll('[style]'))) {
      styled.removeAttribute('style'); // made for a cell's width
    }
    for (const anchor of Array.from(node.querySelectorAll('a'))) {
      const href = anchor.getAttribute('href') ?? '';
      if (/^(?:https?|mailto):/i.test(href)) {
        Object.assign(anchor, { target: '_blank', rel: 'noopener noreferrer', title: href });
      } else {
        anchor.onclick = (event) => {
          event.preventDefault();
          onOpen?.(decodeURIComponent(href.replace(/#.*/, '')));
        };
      }
    }
  }, [html, onOpen]);
  return <div className={className} ref={ref} />;
}
